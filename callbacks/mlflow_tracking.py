"""Following a run in MLflow, without ever making training wait for it."""

import logging
import os
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from ..files import atomic_write, read_rows
from .mlflow_store import SQLITE, open_experiment

SECONDS_BETWEEN_SENDS = 3
SECONDS_FOR_LAST_SEND = 20
OFFSET_TAG = "explore57.metrics_offset"
log = logging.getLogger(__name__)


class MlflowTracking(Callback):
    """A thread copies metrics.jsonl and the media folder to MLflow, and catches up after an outage or a restart.

    The store itself remembers how far the copy has come, so a run that moves to another store
    arrives there whole.
    """

    def __init__(
        self, *, metrics: Path, config: Path, media: Path, id_file: Path, name: str, params: Mapping[str, Any]
    ) -> None:
        self.is_default_store = not os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{Path('mlflow.db').resolve()}"
        self.run_id = id_file.read_text() if id_file.exists() else None
        self.page: str | None = None  # of the run's charts, in the UI
        self._metrics, self._config, self._media, self._id_file, self._name = metrics, config, media, id_file, name
        self._params = {key: str(value) for key, value in params.items()}
        self._offset: int | None = None  # None until the run is open
        self._final_status: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="explore57-mlflow", daemon=True)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._thread.start()

    def close(self, status: str) -> None:
        """Send what is left, and set the run's status: FINISHED, KILLED or FAILED."""
        if not self._thread.is_alive():
            return
        self._final_status = status
        self._closing.set()
        # A local store is slow only while others create it, and that ends. A server may never answer.
        is_worth_waiting = self.uri.startswith(SQLITE) and status != "KILLED"
        self._thread.join(None if is_worth_waiting else SECONDS_FOR_LAST_SEND)

    def _follow(self) -> None:
        is_failing = False
        while True:
            status = self._final_status
            try:
                if self._offset is None:
                    self._open_run()
                self._send_new_rows()
                self._send_new_media()
                if status:
                    self._client.set_terminated(self._run_id, status)
                is_failing = False
            except Exception as error:  # whatever the store's trouble is, training goes on
                if not is_failing or status:
                    later = "Run the same command again to send them" if status else "They will be sent later"
                    cause = re.sub(r"(?<=://)\S*@", "", str(error))  # a URI may hold a password
                    log.warning("MLflow failed: %s\nAll points are in %s. %s.", cause, self._metrics, later)
                is_failing = True
            if status:
                return
            self._closing.wait(SECONDS_BETWEEN_SENDS)

    def _open_run(self) -> None:
        from mlflow.entities import Param, RunTag

        self._client, experiment_id = open_experiment(self.uri, os.environ.get("MLFLOW_EXPERIMENT_NAME", "explore57"))
        known = self.run_id and self._client.search_runs([experiment_id], f"attributes.run_id = '{self.run_id}'")
        run = known[0] if known else self._client.create_run(experiment_id, run_name=self._name)
        self.run_id = self._run_id = run.info.run_id
        self.page = f"#/experiments/{experiment_id}/runs/{self.run_id}/model-metrics?workflowType=machine_learning"
        with atomic_write(self._id_file) as file:
            file.write(self._run_id.encode())

        # Parameters cannot change in MLflow, so what a restart changed goes into tags.
        logged = run.data.params
        new = [Param(key, value) for key, value in self._params.items() if key not in logged]
        changed = [
            RunTag(f"now.{key}", value) for key, value in self._params.items() if logged.get(key, value) != value
        ]
        self._client.log_batch(self._run_id, params=new, tags=changed)
        self._client.log_artifact(self._run_id, str(self._config))
        self._client.update_run(self._run_id, status="RUNNING")
        self._sent_media = {Path(each.path).name for each in self._client.list_artifacts(self._run_id, "media")}
        self._offset = int(run.data.tags.get(OFFSET_TAG, 0))

    def _send_new_media(self) -> None:
        for path in sorted(self._media.glob("*")):
            if path.suffix != ".partial" and path.name not in self._sent_media:
                self._client.log_artifact(self._run_id, str(path), "media")
                self._sent_media.add(path.name)

    def _send_new_rows(self) -> None:
        from mlflow.entities import Metric

        rows, offset = read_rows(self._metrics, self._offset or 0)
        points = [
            Metric(name, value, round(row["time"] * 1000), row["step"])
            for row in rows
            for name, value in row.items()
            if name not in ("step", "time")
        ]
        if points:
            self._client.log_batch(self._run_id, metrics=points)  # a point that is sent twice is stored once
            self._client.set_tag(self._run_id, OFFSET_TAG, offset)
            self._offset = offset
