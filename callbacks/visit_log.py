"""Where in a grid world the agent has been, for the map."""

from collections import Counter

from lightning.pytorch import Callback, LightningModule, Trainer

from ..datamodules.envs.visits import Visits
from .base import data_of, has_passed
from .metrics_file import MetricsFile

ROWS = 100


class VisitLog(Callback):
    """Writes rows like those of the metrics, with the steps spent at each "row,column" since the row before."""

    def __init__(self, file: MetricsFile) -> None:
        self._file = file

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = data_of(trainer)
        if has_passed(max(data.settings.steps // ROWS, 1000), data, data.env_steps - data.rounds.latest_steps):
            self._write(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._write(trainer)

    def _write(self, trainer: Trainer) -> None:
        data = data_of(trainer)
        if data.rounds.is_abandoned:
            return
        own: Visits = sum((collector.actor.envs.take_visits() for collector in data.rounds.collectors), Counter())
        if visits := sum(data.ranks.gather(own), Counter[tuple[int, int]]()):
            self._file.log_metrics({f"{row},{column}": n for (row, column), n in visits.items()}, data.env_steps)
