"""Turning an actor's play into chunks for replay."""

from typing import NamedTuple

import numpy as np

from .bandit import ArmChooser, Bandit
from .discoveries import fingerprints
from .dithering import EpsilonGreedy
from .envs.task import Task
from .envs.vector import Environments
from .plan import Plan
from .protocols import PolicySource
from .replay.chunks import Chunks, blank_steps, compress
from .rollout import Actor, draw_seeds
from .spec import Array
from .steps import Episode, Steps


class Findings(NamedTuple):
    """What the other ranks need to know of a collector's round."""

    episodes: list[Episode]
    fingerprints: Array  # of its observations
    is_rewarded: bool


class Collector:
    """Fills one chunk for each of its environments in a round. It can run on a thread of its own."""

    def __init__(
        self, index: int, plan: Plan, task: Task, agent: PolicySource, bandit: Bandit, rng: np.random.Generator
    ) -> None:
        settings, lanes = plan.settings, np.array_split(plan.ranks.share(plan.total_envs), plan.collectors)[index]
        epsilon = np.geomspace(settings.max_epsilon, settings.min_epsilon, plan.total_envs)[lanes]
        envs = task.make(draw_seeds(rng, len(lanes)), plan.collector_threads)
        policy = agent.make_policy(len(lanes), with_novelty=True, collector=index)
        dither, arms = EpsilonGreedy(epsilon, settings.max_repeat), ArmChooser(bandit, len(lanes))
        self.actor = Actor(envs, policy, dither, arms, rng, reward_free=settings.reward_free)
        self._lanes, self._rng, self._was_lent = lanes, rng, False
        self._observations = np.zeros((len(lanes), settings.period, task.spec.observation_bytes), np.uint8)

    def lend_environments(self, seeds: list[int]) -> Environments:
        """Their training episodes are cut off, and new ones begin with the next round."""
        self.actor.envs.seeds, self._was_lent = seeds, True
        return self.actor.envs

    def prepare(self) -> None:
        """Take the learner's weights for the next round. Call it from the learner's thread."""
        self._state = self.actor.policy.recurrent_state()
        self.actor.policy.refresh()

    def collect(self, length: int, first_key: int) -> tuple[Chunks, Findings]:
        """Play `length` steps. Only a run's last chunks may be shorter than the others."""
        if self._was_lent:
            self.actor.envs.seeds, self._was_lent = draw_seeds(self._rng, len(self._lanes)), False
            self.actor.restart()
        scalars, episodes = blank_steps(self._observations.shape[:2]), list[Episode]()
        best_score = 0.0
        columns = [self._observations, *(scalars[name] for name in Steps._fields[1:])]
        for time in range(length):
            step, ended = self.actor.step()
            for column, values in zip(columns, step, strict=True):
                column[:, time] = values
            episodes += ended.values()
            best_score = max(best_score, self.actor.timestep.score.max())
        lanes, lengths = self._lanes, np.full(len(self._lanes), length)
        chunks = Chunks(first_key + lanes, lanes, lengths, self._state, scalars, compress(self._observations))
        return chunks, Findings(episodes, fingerprints(self._observations[:, :length]), best_score > 0)
