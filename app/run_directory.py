"""The folder that holds everything about one run."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError, require
from ..files import atomic_write, writing

CONFIG_HEADER = "# explore57 run\n"


def folder_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text.removeprefix("ALE/")).strip(".")


def seed_folder(seed: int) -> str:
    return f"seed-{seed}"


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.jsonl"
        self.summary = path / "summary.json"
        self.checkpoint = path / "checkpoints" / "last.ckpt"
        self.replay = path / "replay"
        self.mlflow_id = path / "mlflow_run_id"
        self.visits = path / "visits.jsonl"
        self.media = path / "media"

    @classmethod
    def new(cls, env: str) -> "RunDirectory":
        return cls(Path("runs") / f"{time.strftime('%Y%m%d-%H%M%S')}-{folder_name(env)}-{secrets.token_hex(2)}")

    @property
    def place_in_sweep(self) -> tuple[str, str] | None:
        """Its task and its method, if it lies at TASK/METHOD/seed-N."""
        path = self.path.resolve()
        return (path.parent.parent.name, path.parent.name) if re.fullmatch(r"seed-\d+", path.name) else None

    @property
    def name(self) -> str:
        return "/".join([*(self.place_in_sweep or ()), self.path.resolve().name])

    def media_files(self, env_steps: int) -> tuple[Path, Path]:
        return self.media / f"video-{env_steps:010}.mp4", self.media / f"map-{env_steps:010}.png"

    def holds_run(self) -> bool:
        return self._config_text().startswith(CONFIG_HEADER)

    def stored_config(self) -> str | None:
        """None for a folder that holds no run, and nothing that a run would overwrite."""
        if self.holds_run():
            return self._config_text()
        for path in (self.config, self.metrics, self.summary, self.checkpoint, self.replay, self.visits):
            require(not path.exists(), f"{path} exists, but {self.path} holds no run's config: choose another run_dir")
        return None

    @contextmanager
    def claimed(self, config: str) -> Iterator[None]:
        """Create the folder with this config in it, and keep other processes out."""
        with ExitStack() as stack:
            with writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.path / ".lock", blocking=False))
                except Timeout:
                    raise InputError(f"another process is training in {self.path}") from None
                with atomic_write(self.config) as file:
                    file.write((CONFIG_HEADER + config).encode())
            yield

    def read_summary(self) -> dict[str, Any]:
        return dict(json.loads(self.summary.read_text())) if self.summary.exists() else {}

    def write_summary(self, summary: dict[str, Any]) -> None:
        with atomic_write(self.summary) as file:
            file.write(json.dumps(summary, indent=2).encode() + b"\n")

    def _config_text(self) -> str:
        try:
            return self.config.read_text(encoding="utf-8-sig") if self.config.exists() else ""
        except OSError as error:
            raise InputError(f"cannot read {self.config}: {error.strerror}") from error
