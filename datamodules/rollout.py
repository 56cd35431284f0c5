"""Playing a vector of environments: the one loop behind training, evaluation and videos."""

from collections.abc import Callable, Generator

import numpy as np
from tqdm import tqdm

from .dithering import EpsilonGreedy
from .envs.vector import STAND_BY, Environments
from .protocols import Policy
from .spec import Array
from .steps import Episode, Steps

STEPS_PER_YIELD = 64


class Actor:
    """`choose_arms` gives each environment's arm, from whether its episode has just begun."""

    def __init__(
        self,
        envs: Environments,
        policy: Policy,
        dither: EpsilonGreedy,
        choose_arms: Callable[[Array, np.random.Generator], Array],
        rng: np.random.Generator,
        *,
        reward_free: bool = False,
    ) -> None:
        self.envs, self.policy, self.dither = envs, policy, dither
        self._choose_arms, self._rng, self._reward_free = choose_arms, rng, reward_free
        self.restart()

    def restart(self) -> None:
        self.timestep = self.envs.reset()
        self.action: Array = np.zeros(self.envs.count, np.int64)
        self.lengths = np.zeros(self.envs.count, np.int64)
        self.scores = np.zeros(self.envs.count)

    def step(self, is_playing: Array | bool = True) -> tuple[Steps[Array], dict[int, Episode]]:
        """Act on the newest observations. Returns their record, and by environment the episodes that have now ended."""
        now, reward = self.timestep, self.timestep.reward.astype(np.float32)
        if self._reward_free:
            reward = np.zeros_like(reward)
        step = Steps(now.observation, self.action, reward, np.zeros_like(reward), now.first, now.terminal)
        arms = self._choose_arms(now.first, self._rng)
        q_values, novelty = self.policy(step, arms)
        self.action = self.dither(q_values, now.first, self._rng)
        now = self.timestep = self.envs.step(np.where(is_playing, self.action, STAND_BY))
        self.scores = (self.scores + now.score) * ~now.first
        self.lengths = (self.lengths + 1) * ~now.first
        ended = {int(env): self._episode(int(env), int(arms[env])) for env in np.flatnonzero(now.last)}
        return step._replace(novelty=novelty), ended

    def _episode(self, env: int, arm: int) -> Episode:
        score, info = float(self.scores[env]), {} if self.timestep.numbers is None else dict(self.timestep.numbers[env])
        return Episode(score, int(self.lengths[env]), arm, self.envs.is_success(score, info), info)


def play_episodes(actor: Actor, episodes: int, *, show_progress: bool = False) -> Generator[list[Episode]]:
    """Play `episodes`, and yield those that ended every few steps.

    Each environment owes a fixed number. Taking the first to finish would favour short episodes.
    One that owes none stands by.
    """
    owed = np.bincount(np.arange(episodes) % actor.envs.count, minlength=actor.envs.count)
    hide = None if show_progress else True  # None shows it on a terminal only
    with tqdm(desc="Evaluating", total=episodes, unit="episode", delay=3, miniters=0, leave=False, disable=hide) as bar:
        while owed.any():
            counted: list[Episode] = []
            for _ in range(STEPS_PER_YIELD):
                ended = actor.step(is_playing=owed > 0)[1]
                counted += ended.values()
                owed[list(ended)] -= 1
                if not owed.any():
                    break
            bar.update(len(counted))
            yield counted


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return [int(seed) for seed in rng.integers(2**31 - 1, size=count)]
