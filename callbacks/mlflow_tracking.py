"""Following a run in MLflow, without ever making training wait for it."""

import json
import logging
import os
import posixpath
import re
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlencode

from lightning.pytorch import Callback, LightningModule, Trainer

from ..files import atomic_write, read_rows
from .mlflow_store import SQLITE, open_experiment, sqlite_uri

if TYPE_CHECKING:
    from mlflow.entities import Run

SECONDS_BETWEEN_SENDS = 3
SECONDS_FOR_LAST_SEND = 20
MAX_KEY_LENGTH, MAX_VALUE_LENGTH = 240, 6000
# The folder that feeds the MLflow run; how many of its rows have arrived; the time in the last row that may have.
FOLDER_TAG, SENT_TAG, NEWEST_TAG = "explore57.folder", "explore57.rows_sent", "explore57.newest_row"
log = logging.getLogger(__name__)


class Record(Protocol):
    """A run's folder."""

    path: Path
    metrics: Path
    config: Path
    media: Path
    mlflow_id: Path

    @property
    def name(self) -> str: ...

    def read_settings(self) -> dict[str, Any]: ...

    def read_summary(self) -> dict[str, Any]: ...


class MlflowTracking(Callback):
    """A thread copies a run's folder to MLflow, and catches up after an outage or a restart.

    The store itself remembers how far the copy has come, so a run that moves to another store arrives there whole.
    """

    def __init__(self, record: Record, tags: dict[str, str], *, is_new: bool) -> None:
        self.is_default_store = not os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(Path("mlflow.db").resolve())
        self.page: str | None = None  # of the run's return, in the UI
        self._record, self._tags, self._is_new = record, tags, is_new
        self._failing: set[str] = set()
        self._keys: dict[str, str] = {}
        self._final_status: str | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="explore57-mlflow", daemon=True)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self._thread.start()

    def close(self, status: str) -> None:
        """Send what is left, and set the run's status: FINISHED, KILLED or FAILED."""
        self._final_status = status
        self._closing.set()
        if self._thread.ident is None:
            self._thread.start()
        # A local store is slow only while others create it, and that ends. A server may never answer.
        is_worth_waiting = self.uri.startswith(SQLITE) and status != "KILLED"
        self._thread.join(None if is_worth_waiting else SECONDS_FOR_LAST_SEND)
        if self._thread.is_alive():
            self._warn("the last points", "it does not answer")

    def _follow(self) -> None:
        is_open = False
        while True:
            status = self._final_status
            # At the end it is opened afresh, as a failure takes unsaved points out of the record.
            is_open = (is_open and not status) or self._try("the run", self._open_run)
            if is_open:
                is_open = self._try("the points", self._send_points)  # if not, the run may have been deleted
                self._try("the settings", self._send_settings)
                self._try("the config and videos", self._send_files)
                if status:
                    self._try("the status", partial(self._client.set_terminated, self._run_id, status))
            if status:
                return
            self._closing.wait(SECONDS_BETWEEN_SENDS)

    def _try(self, part: str, send: Callable[[], None]) -> bool:
        """Whatever the store's trouble is, training and the other parts go on."""
        try:
            send()
        except Exception as error:
            if part not in self._failing or self._final_status:
                self._warn(part, str(error))
            self._failing.add(part)
            return False
        self._failing.discard(part)
        return True

    def _warn(self, part: str, cause: str) -> None:
        later = "Once that is mended, run the same command to send them" if self._final_status else "It is tried again"
        cause = re.sub(r"(?<=://)\S*@", "", cause)  # a URI may hold a password
        log.warning("MLflow failed to take %s: %s\nAll is kept in %s. %s.", part, cause, self._record.path, later)

    @property
    def _name(self) -> str:
        """The UI shows only its first 20 characters or so."""
        method, _, varied = self._tags["method"].partition(",")
        words = method, f"seed-{self._tags['seed']}", varied, self._tags.get("folder", self._tags["task"])
        return " ".join(filter(None, words))

    def _open_run(self) -> None:
        from mlflow.entities import RunTag

        record = self._record
        self._client, experiment_id = open_experiment(self.uri, os.environ.get("MLFLOW_EXPERIMENT_NAME", "explore57"))
        rows, self._offset = read_rows(record.metrics)
        run = self._own_run(experiment_id, rows) or self._client.create_run(experiment_id, run_name=self._name)
        self._run_id, self._is_new = run.info.run_id, False
        if _id_in(record.mlflow_id) != self._run_id:
            with atomic_write(record.mlflow_id) as file:
                file.write(self._run_id.encode())
        evaluates = any("eval/return_mean" in row for row in rows)
        self.page = _chart_page(experiment_id, self._run_id, "eval/return_mean" if evaluates else "train/return_mean")
        tags = self._tags | {FOLDER_TAG: str(record.path.resolve())} | _marks_that_move_along(record.path)
        self._client.log_batch(self._run_id, tags=[RunTag(*each) for each in tags.items()])
        if not self._final_status:
            self._client.update_run(self._run_id, status="RUNNING")
        self._rows_sent = int(run.data.tags.get(SENT_TAG, 0))
        self._unsent = rows[self._rows_sent :]
        self._params, self._settings_sent = dict(run.data.params), None
        self._files_sent: set[object] = set()
        for name in (name for row in rows for name in row):
            self._key(name)

    def _own_run(self, experiment_id: str, rows: list[dict[str, Any]]) -> Run | None:
        """The one that the folder names, unless that belongs to another folder or holds points that this one lacks."""
        record, run_id = self._record, _id_in(self._record.mlflow_id)
        if not run_id or not (found := self._client.search_runs([experiment_id], f"attributes.run_id = '{run_id}'")):
            return None
        run: Run = found[0]
        tags, here = run.data.tags, record.path.resolve()
        if FOLDER_TAG not in tags and run.info.run_name != record.name:  # version 0.3.0 left only the name
            return None
        there = Path(tags.get(FOLDER_TAG, here))
        has_moved = _marks_that_move_along(here).items() & tags.items()
        if there != here and (_id_in(there / record.mlflow_id.name) == run_id or not has_moved):
            return None  # this folder is a copy
        if NEWEST_TAG in tags:
            has_extra_points = all(str(row.get("time")) != tags[NEWEST_TAG] for row in reversed(rows))
        else:
            has_extra_points = int(tags.get("explore57.metrics_offset", 0)) > self._offset  # version 0.3.0's tag
        if not (has_extra_points or self._is_new):
            return run
        if there == here:  # MLflow cannot take points back, so the run is replaced. Its UI can restore the old one.
            self._client.delete_run(run_id)
        return None

    def _send_points(self) -> None:
        from mlflow.entities import Metric

        rows, self._offset = read_rows(self._record.metrics, self._offset)
        self._unsent += rows
        if self._unsent:
            points = [
                Metric(self._key(name), value, round(row.get("time", 0) * 1000), row["step"])
                for row in self._unsent
                for name, value in row.items()
                if name not in ("step", "time") and isinstance(value, int | float)
            ]
            self._client.set_tag(self._run_id, NEWEST_TAG, self._unsent[-1].get("time"))
            self._client.log_batch(self._run_id, metrics=points)  # a point that is sent twice is stored once
            self._rows_sent, self._unsent = self._rows_sent + len(self._unsent), []
            self._client.set_tag(self._run_id, SENT_TAG, self._rows_sent)

    def _send_settings(self) -> None:
        """Parameters cannot change in MLflow, so what a restart has changed goes into tags."""
        from mlflow.entities import Param, RunTag

        changes = self._record.read_summary().get("changes", [])
        if changes != self._settings_sent:
            settings = self._record.read_settings().items()
            now = {self._key(key): str(value)[:MAX_VALUE_LENGTH] for key, value in settings if value is not None}
            new = {key: value for key, value in now.items() if key not in self._params}
            changed = {self._key(change["setting"]) for change in changes}
            tags = [RunTag(f"now.{key}", now.get(key, "None")) for key in changed]
            tags += [RunTag("changes", json.dumps(changes)[:MAX_VALUE_LENGTH])] if changes else []
            self._client.log_batch(self._run_id, params=[Param(*each) for each in new.items()], tags=tags)
            self._params, self._settings_sent = self._params | new, changes

    def _send_files(self) -> None:
        if not self._files_sent:
            self._files_sent = {Path(each.path).name for each in self._client.list_artifacts(self._run_id, "media")}
        if (config := self._record.config.read_bytes()) not in self._files_sent:
            self._client.log_artifact(self._run_id, str(self._record.config))
            self._files_sent.add(config)
        for path in sorted(self._record.media.glob("*")):
            if path.suffix != ".partial" and path.name not in self._files_sent and not path.is_symlink():
                self._client.log_artifact(self._run_id, str(path), "media")
                self._files_sent.add(path.name)

    def _key(self, name: str) -> str:
        """The nearest key that MLflow takes, and that no other name has."""
        if name not in self._keys:
            key = posixpath.normpath(re.sub(r"[^\w. :/-]", "_", name)[:MAX_KEY_LENGTH]).lstrip("./") or "_"
            while key in self._keys.values():
                key += "_"
            self._keys[name] = key
        return self._keys[name]


def _marks_that_move_along(folder: Path) -> dict[str, str]:
    """A renamed folder keeps its inode, and one that moves with its project its relative path. A copy keeps neither."""
    return {"explore57.inode": str(folder.stat().st_ino), "explore57.place": os.path.relpath(folder.resolve())}


def _chart_page(experiment_id: str, run_id: str, metric: str) -> str:
    query = {"runs": [run_id], "experiments": [experiment_id], "metric": metric, "plot_metric_keys": [metric]}
    encoded = urlencode({key: json.dumps(value) for key, value in query.items()}, safe="/")
    return f"#/metric?{encoded}&x_axis=step&workflowType=machine_learning"


def _id_in(file: Path) -> str | None:
    text = file.read_text(errors="replace").strip() if file.is_file() else ""
    return text if text.isalnum() else None
