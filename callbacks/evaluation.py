"""Evaluation during training: the bandit's best arm, on fresh episodes."""

import logging
from contextlib import closing, suppress
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from ..datamodules.envs.task import Task
from ..datamodules.module import CONFIRMATION, EVALUATION, IterableDataModule
from ..datamodules.signals import Abandoned, waiting_for_environments
from ..datamodules.steps import Episode
from ..ranges import Count, CountOrZero, Share, checked
from .base import callbacks_of, data_of, has_passed, log_metrics
from .episode_metrics import EpisodeMetrics
from .graceful_stop import is_interrupted

CONFIRMATION_EPISODES = 100
log = logging.getLogger(__name__)


@checked
class Evaluation(Callback):
    """Evaluates at intervals and when training ends. To Lightning's callbacks, this is the validation.

    Args:
        every: Environment steps between evaluations.
        episodes: Episodes of each evaluation, over all ranks. 0 turns it off.
        stop_at_success: End the run once this share of episodes succeeds, first in an evaluation and then in
            100 more episodes.
        env_kwargs: Arguments of the environment that differ from those in training, such as held-out levels.
    """

    def __init__(
        self,
        every: Count = 20_000,
        episodes: CountOrZero = 10,
        stop_at_success: Share | None = None,
        env_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self._every, self._episodes, self._stop_at_success = every, episodes, stop_at_success
        self._env_kwargs = env_kwargs
        self._task: Task | None = None
        self._latest = (0, 0)  # the environment steps and the updates at the latest evaluation
        self.best: dict[str, float] | None = None  # the evaluation with the highest return; among equals, the first
        self.has_ended_the_run = False

    def open_task(self, data: IterableDataModule) -> None:
        """Before training, so that a mistake in `env_kwargs` costs nothing."""
        if self._env_kwargs and not self._task:
            self._task = data.variant(self._env_kwargs)

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.open_task(data_of(trainer))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data, was_stopping = data_of(trainer), trainer.should_stop
        is_due = was_stopping or has_passed(self._every, data, self._latest[0])
        if not is_due or self.is_current(trainer) or is_interrupted(trainer):
            return
        _call_hooks(trainer, "on_validation_start", "on_validation_epoch_start")
        results = self._play(trainer, self._episodes, EVALUATION)
        if results and "success_rate" not in results and self._stop_at_success is not None and not self._latest[0]:
            log.warning("No episode reported is_success. For stop_at_success to act, set --data.success_return.")
        if self._is_solved(results):
            results = self._play(trainer, CONFIRMATION_EPISODES, CONFIRMATION)
        if results:
            log_metrics(trainer, {f"eval/{name}": value for name, value in results.items()})
        _call_hooks(trainer, "on_validation_epoch_end")
        if results is not None:
            self._latest = data.env_steps, trainer.global_step
            if results and (not self.best or results["return_mean"] > self.best["return_mean"]):
                self.best = {"env_steps": data.env_steps, "updates": trainer.global_step}
                self.best["return_mean"] = results["return_mean"]
            trainer.should_stop = self._is_solved(results)
            _call_hooks(trainer, "on_validation_end")  # where EarlyStopping decides
            self.has_ended_the_run = trainer.should_stop
            trainer.should_stop |= was_stopping

    def is_current(self, trainer: Trainer) -> bool:
        """Whether the weights as they stand have been evaluated."""
        return self._latest == (data_of(trainer).env_steps, trainer.global_step)

    def is_best(self, trainer: Trainer) -> bool:
        """Whether the weights as they stand gave the best evaluation."""
        best = self.best or {}
        return (best.get("env_steps"), best.get("updates")) == (data_of(trainer).env_steps, trainer.global_step)

    def state_dict(self) -> dict[str, Any]:
        return {"latest": self._latest, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._latest, self.best = state_dict["latest"], state_dict.get("best")  # format 2 has none

    def _is_solved(self, results: dict[str, float] | None) -> bool:
        return self._stop_at_success is not None and (results or {}).get("success_rate", -1) >= self._stop_at_success

    def _play(self, trainer: Trainer, episodes: int, purpose: int) -> dict[str, float] | None:
        """None if a signal cut it short: the episodes that end first are no fair sample."""
        data = data_of(trainer)
        metrics, arm = EpisodeMetrics(data), data.bandit.best_arm
        with closing(data.play(episodes, arm, purpose, self._task)) as playing:
            while not is_interrupted(trainer):
                ended: list[Episode] | None = []  # if it is abandoned, the next poll ends the loop on all ranks
                with suppress(Abandoned), waiting_for_environments():
                    ended = next(playing, None)
                metrics.update(ended or [])
                if not data.ranks.totals(ended is not None)[0]:
                    return metrics.overall() | {"arm": arm} if episodes else {}
        return None


def _call_hooks(trainer: Trainer, *names: str) -> None:
    """Lightning's own validation loop can follow only an update, and would run before the round is stored."""
    for name in names:
        for callback in callbacks_of(trainer):
            getattr(callback, name)(trainer, trainer.lightning_module)
        getattr(trainer.lightning_module, name)()
