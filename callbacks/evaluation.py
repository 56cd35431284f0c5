"""Evaluation during training: the bandit's best arm, on fresh episodes."""

from contextlib import closing

from lightning.pytorch import LightningModule, Trainer

from ..datamodules.errors import given, require_within
from ..datamodules.protocols import Experience
from .base import Every, StreamCallback, experience, log_metrics, sum_over_ranks
from .episode_metrics import new_episode_metrics
from .graceful_stop import is_interrupted

CONFIRMATION_EPISODES = 100


class Evaluation(StreamCallback):
    """Evaluates at intervals, and once more at the end of the budget.

    Args:
        every: Environment steps between evaluations.
        episodes: Episodes of each, over all ranks. 0 turns evaluation off.
        stop_at_success: End the run once this share of episodes has a positive return, first in an
            evaluation and then in 100 more episodes.
    """

    def __init__(self, every: int = 20_000, episodes: int = 10, stop_at_success: float | None = None) -> None:
        require_within(1, every=every)
        require_within(0, episodes=episodes)
        require_within(0, 1, **given(stop_at_success=stop_at_success))
        self._every = every
        self._episodes = episodes
        self._stop_at_success = stop_at_success
        self.has_ended_the_run = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start_steps = experience(trainer).env_steps
        self._schedule = Every(self._every, self._start_steps)

    def on_block_end(self, trainer: Trainer, data: Experience) -> None:
        is_due = data.is_finished or (self._schedule.is_due(data.env_steps) and data.env_steps < data.steps)
        if not (is_due and self._episodes and data.env_steps > self._start_steps):
            return
        arm = trainer.strategy.broadcast(data.best_arm)
        results = self._play(trainer, self._episodes, arm, series=0)
        if self._is_solved(results):
            results = self._play(trainer, CONFIRMATION_EPISODES, arm, series=1)
            self.has_ended_the_run = self._is_solved(results)
            trainer.should_stop |= self.has_ended_the_run
        if results:
            log_metrics(trainer, {f"eval/{name}": value for name, value in (results | {"arm": arm}).items()})

    def _is_solved(self, results: dict[str, float]) -> bool:
        return self._stop_at_success is not None and results.get("success_rate", -1) >= self._stop_at_success

    def _play(self, trainer: Trainer, episodes: int, arm: int, series: int) -> dict[str, float]:
        """Empty if a signal cut it short: the episodes that end first are no fair sample."""
        metrics = new_episode_metrics(trainer.lightning_module)
        with closing(experience(trainer).play(episodes, arm, series)) as playing:
            while not is_interrupted(trainer):
                ended = next(playing, None)
                metrics.update(ended or [])
                if not sum_over_ranks(trainer, ended is not None)[0]:
                    return metrics.overall()
        return {}
