"""The two seams between the data and the agent."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from .batch import Episode
from .spec import Array, EnvSpec


class Appraisal(NamedTuple):
    values: Array  # [envs, actions] under each environment's arm
    novelty: Array  # [envs] episodic novelty of the observation


class Policy(Protocol):
    """Acts for a fixed set of environments, on its own copy of the weights, and keeps their memory."""

    def refresh(self) -> None:
        """Take over the learner's current weights."""

    def recurrent_state(self) -> Array:
        """[envs, H], as it stands before the next observation."""

    def state_dict(self) -> dict[str, Any]:
        """The statistics that outlast an episode."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def __call__(self, observation: Array, action: Array, reward: Array, first: Array, arm: Array) -> Appraisal:
        """See one observation for each environment, with the action that led to it and its reward."""


class PolicySource(Protocol):
    """What the data module needs of the LightningModule."""

    @property
    def num_arms(self) -> int: ...

    @property
    def state_size(self) -> int: ...

    def make_policy(self, num_envs: int, *, with_novelty: bool) -> Policy: ...


class Experience(Protocol):
    """What the agent and the callbacks need of the data module."""

    spec: EnvSpec
    steps: int
    burn_in: int

    @property
    def env_steps(self) -> int:
        """Steps collected so far, over all ranks and restarts."""

    @property
    def is_finished(self) -> bool:
        """Whether the budget is collected and trained on."""

    @property
    def latest_episodes(self) -> Sequence[Episode]:
        """Episodes that ended on this rank during the latest block."""

    @property
    def replay_size(self) -> tuple[int, int]:
        """Steps and bytes in this rank's replay."""

    @property
    def best_arm(self) -> int: ...

    def discoveries(self) -> dict[str, float]:
        """What all ranks have found so far. They must call it together."""

    def take_visits(self) -> Mapping[tuple[int, int], int]:
        """The steps that all ranks spent in each cell of a grid world since the last call. They call it together."""

    def update_priorities(self, keys: Array, errors: Array) -> None: ...

    def play(self, episodes: int, arm: int, series: int) -> Generator[list[Episode]]:
        """Evaluate this rank's share of `episodes`, yielding those that ended every few steps.

        Each `series`, from 0 on, has seeds of its own, apart from those of training and of `test`.
        """

    def discard_stale_files(self) -> None:
        """Delete replay files that the checkpoint just written no longer needs."""
