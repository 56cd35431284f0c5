"""The folder that holds everything about one run."""

import filecmp
import json
import math
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError, require
from ..files import atomic_write, read_rows, replace_text, writing
from ..migrations import upgrade_settings
from ..trust import CONFIG_HEADER, holds_run
from .arguments import flatten, load_yaml

Rows = list[dict[str, Any]]


def folder_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text.removeprefix("ALE/")).strip(".")


def short_key(key: str) -> str:
    """A setting as the folders of a sweep's grid name it, in `METHOD,KEY=VALUE`."""
    return re.sub(r"^(model|data(\.env_kwargs)?)\.", "", key)


def seed_folder(seed: int) -> str:
    return f"seed-{seed}"


def place_in_sweep(path: Path) -> tuple[str, str] | None:
    """A run's task and its method, if it lies at TASK/METHOD/seed-N."""
    return (path.parent.parent.name, path.parent.name) if re.fullmatch(r"seed-\d+", path.name) else None


class RunDirectory:
    """The checkpoint is the run. The config, the summary and the curves only describe it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.jsonl"
        self.summary = path / "summary.json"
        self.checkpoint = path / "checkpoints" / "last.ckpt"
        self.best = path / "checkpoints" / "best.ckpt"
        self.replay = path / "replay"
        self.mlflow_id = path / "mlflow_run_id"
        self.visits = path / "visits.jsonl"
        self.media = path / "media"

    @classmethod
    def new(cls, env: str) -> RunDirectory:
        return cls(Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{folder_name(env)}-{secrets.token_hex(2)}")

    @property
    def name(self) -> str:
        return "/".join([*(place_in_sweep(self.path.resolve()) or ()), self.path.resolve().name])

    def media_files(self, env_steps: int) -> tuple[Path, Path]:
        return self.media / f"video-{env_steps:010}.mp4", self.media / f"map-{env_steps:010}.png"

    def stored_config(self) -> str | None:
        """None for a folder that holds no run, and nothing that a run would overwrite."""
        try:
            if holds_run(self.path):
                return self.config.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"cannot read {self.config}: {error}") from error
        for path in (self.config, self.metrics, self.summary, self.checkpoint, self.replay, self.visits):
            require(not path.exists(), f"{path} exists, but {self.path} holds no run's config: choose another run_dir")
        return None

    def read_settings(self) -> dict[str, Any]:
        return flatten(upgrade_settings(load_yaml(self.stored_config() or "", self.config)))

    def read_summary(self) -> dict[str, Any]:
        return dict(json.loads(self.summary.read_bytes())) if self.summary.exists() else {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, and keep other processes out."""
        with ExitStack() as stack:
            with writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.path / ".lock", blocking=False))
                except Timeout:
                    raise InputError(f"another process is training in {self.path}") from None
            yield

    def describe(self, config: str, summary: dict[str, Any]) -> None:
        """An empty `summary` stands for a run that has saved nothing yet."""
        replace_text(self.config, CONFIG_HEADER + config)
        if summary:
            self._keep_if_best(summary)
            run_id = self.mlflow_id.read_text() if self.mlflow_id.exists() else None
            replace_text(self.summary, json.dumps(summary | {"mlflow_run_id": run_id}, indent=2) + "\n")

    def _keep_if_best(self, summary: dict[str, Any]) -> None:
        """A copy of a save, so that it never holds weights whose points a crash has taken out of the record."""
        is_best = all((summary.get("best") or {}).get(key, -1) == summary.get(key) for key in ("env_steps", "updates"))
        if is_best and not (self.best.exists() and filecmp.cmp(self.checkpoint, self.best, shallow=False)):
            with atomic_write(self.best) as copy, self.checkpoint.open("rb") as original:
                shutil.copyfileobj(original, copy)

    def rewind(self, summary: dict[str, Any]) -> None:
        """Move the points that were logged after that save to discarded.jsonl: their weights are gone."""
        for path in filter(Path.exists, (self.metrics, self.visits)):
            rows = read_rows(path)[0]
            kept = saved_rows(rows, path, summary)
            if path == self.metrics and rows[len(kept) :]:
                with (self.path / "discarded.jsonl").open("a") as file:
                    file.write(_lines(rows[len(kept) :]))
            replace_text(path, _lines(kept))


def saved_rows(rows: Rows, path: Path, summary: dict[str, Any]) -> Rows:
    """Those of a file's `rows` that the save behind `summary` covers."""
    count = summary.get("rows", {}).get(path.name) if summary else 0  # format 2 has no count
    return [row for row in rows[:count] if row["step"] <= summary.get("env_steps", math.inf)]


def is_finished(summary: dict[str, Any], settings: dict[str, Any], rows: Rows) -> bool:
    """Version 0.3.0 could call a run finished without its last evaluation."""
    needs_check = "rows" not in summary and settings.get("evaluation.episodes")
    last = [row for row in rows if row["step"] == summary.get("env_steps")]
    return bool(summary.get("finished")) and (not needs_check or any("eval/return_mean" in row for row in last))


def _lines(rows: Rows) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)
