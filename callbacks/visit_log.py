"""Where in a grid world the agent has been, for the map."""

from pathlib import Path

from lightning.pytorch import LightningModule, Trainer

from ..datamodules.protocols import Experience
from .base import Every, StreamCallback, experience
from .metrics_file import MetricsFile

ROWS = 100


class VisitLog(StreamCallback):
    """Writes rows like those of the metrics, with the steps spent at each "row,column" since the row before."""

    def __init__(self, path: Path) -> None:
        self._file = MetricsFile(path)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = experience(trainer)
        self._schedule = Every(max(data.steps // ROWS, 1000), data.env_steps)

    def on_block_end(self, trainer: Trainer, data: Experience) -> None:
        if self._schedule.is_due(data.env_steps):
            self._write(data)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._write(experience(trainer))

    def _write(self, data: Experience) -> None:
        if visits := data.take_visits():
            self._file.log_metrics(
                {f"{row},{column}": count for (row, column), count in visits.items()}, data.env_steps
            )
