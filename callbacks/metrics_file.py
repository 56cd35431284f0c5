"""metrics.jsonl: the run's own record of its curves, from which MLflow is fed."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only


class MetricsFile(Logger):
    """One JSON object a line, with `step` (environment steps), `time` (Unix seconds) and metrics."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows_added = 0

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
        own = {"step": step, "time": round(time.time(), 3)}
        row = own | {f"logged/{name}" if name in own else name: value for name, value in metrics.items()}
        with self.path.open("a") as file:
            file.write(json.dumps(row, default=float) + "\n")
        self.rows_added += 1
