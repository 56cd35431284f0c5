"""metrics.jsonl: the run's own record of its curves, from which MLflow is fed."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from ..files import read_rows


class MetricsFile(Logger):
    """One JSON object a line, with `step` (environment steps), `time` (Unix seconds) and metrics."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._recorded_step: int | None = None

    @property
    def name(self) -> str:
        return "lightning"  # the subfolder that ModelCheckpoint takes by default

    @property
    def version(self) -> str:
        return ""

    @property
    def save_dir(self) -> str:
        return str(self.path.parent)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """config.yaml holds them."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with self.path.open("a") as file:
            if self._recorded_step is None:
                rows, size = read_rows(self.path)
                file.truncate(size)  # a crash can leave half a line
                self._recorded_step = max((row["step"] for row in rows), default=-1)
            # After a crash, the steps since the checkpoint are played again. Their first record stands.
            if step is not None and step > self._recorded_step:
                file.write(json.dumps({"step": step, "time": round(time.time(), 3), **metrics}) + "\n")
