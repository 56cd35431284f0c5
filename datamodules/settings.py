"""The settings under `--data`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import gymnasium as gym

from ..errors import require
from ..ranges import Count, CountOrZero, Positive, Range, Share, checked


@dataclass(frozen=True, kw_only=True)
class ReplaySettings:
    batch_size: Count = 16
    """Sequences in each rank's batch."""
    sequence_length: Count = 20
    """Trained steps of a sequence."""
    burn_in: CountOrZero = 2
    """Steps before the trained ones, which only warm up the recurrent state."""
    sequence_period: Count | None = None
    """Steps between the starts of sequences, and of each environment in a round. By default half their length."""
    replay_ratio: Positive = 8.0
    """Trained steps for each environment step."""
    capacity: Count = 200_000
    """Environment steps that replay holds, over all ranks."""
    warmup: CountOrZero = 2_000
    """Environment steps before the first update, over all ranks."""
    priority_exponent: Share = 0.8
    """0 samples sequences uniformly, and 1 in proportion to their TD error."""
    importance_exponent: Share = 0.0
    """How far the loss corrects for prioritized sampling."""

    @property
    def period(self) -> int:
        return self.sequence_period or max(1, self.sequence_length // 2)

    @property
    def window_length(self) -> int:
        """A sequence with its burn-in, and one more step to bootstrap from."""
        return self.burn_in + self.sequence_length + 1


@dataclass(frozen=True, kw_only=True)
class CollectingSettings:
    env: str = "CartPole-v1"
    """A Gymnasium id, or `module:Id` for one of your own."""
    env_kwargs: dict[str, Any] | None = None
    """Arguments of the environment. On Atari, changes to Agent57's protocol."""
    wrappers: list[Callable[[gym.Env], gym.Wrapper]] | None = None
    """Gymnasium wrappers by `class_path` and `init_args`, from the inside out."""
    action_bins: Annotated[int, Range(2)] = 3
    """The values, evenly spaced from bound to bound, that each axis of a continuous action may take."""
    success_return: float | None = None
    """The return at which an episode succeeds. By default the environment decides."""
    reward_free: bool = False
    """Hide the environment's reward from the learner and the bandit. The curves still show it."""
    env_format: Literal[2, 3] = 3
    """The rules by which spaces get their encoders. A stored run keeps the ones that it began with."""
    num_envs: Count | None = None
    """Environments on each rank. By default 16; on Atari 32 to 256, the more the longer the budget."""
    env_subprocesses: bool | None = False
    """Give each Gymnasium environment a process. With null, only slow ones get one."""
    max_epsilon: Share = 0.1
    """The share of random actions in the most random environment."""
    min_epsilon: Positive = 0.005
    """The share of random actions in the least random environment. The others lie between, in equal ratios."""
    max_repeat: Count = 50
    """The most steps for which a random action is held in training."""
    bandit_window: Count = 160
    """The latest episodes, over all ranks, by which the bandit compares the arms."""
    bandit_epsilon: Share = 0.5
    """The share of episodes in which the bandit tries an arm regardless of its returns."""


@checked
@dataclass(frozen=True, kw_only=True)
class DataSettings(ReplaySettings, CollectingSettings):
    """The environment, and how its steps are collected and replayed."""

    steps: Count = 200_000
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0

    def __post_init__(self) -> None:
        Range(1, self.sequence_length).check(sequence_period=self.sequence_period)
        require(self.min_epsilon <= self.max_epsilon, f"min_epsilon must be at most max_epsilon, {self.max_epsilon}")
