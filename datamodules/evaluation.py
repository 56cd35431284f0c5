"""Playing an exact number of episodes."""

from collections.abc import Generator

import numpy as np
from tqdm import tqdm

from .actor import Actor
from .batch import Episode

STEPS_PER_YIELD = 64


def play_episodes(actor: Actor, episodes: int, *, show_progress: bool = False) -> Generator[list[Episode]]:
    """Play `episodes`, and yield those that ended every few steps.

    Each environment owes a fixed number. Taking the first to finish would favour short episodes.
    """
    count = actor.envs.count
    owed = np.bincount(np.arange(episodes) % count, minlength=count)
    hidden = None if show_progress else True  # None shows it on a terminal only
    with tqdm(
        desc="Evaluating", total=episodes, unit="episode", delay=3, miniters=0, leave=False, disable=hidden
    ) as bar:
        while owed.any():
            ended = []
            for _ in range(STEPS_PER_YIELD):
                actor.step()
                for env in np.flatnonzero(actor.timestep.last & (owed > 0)):
                    ended.append(actor.episode(env))
                    owed[env] -= 1
                if not owed.any():
                    break
            bar.update(len(ended))
            yield ended
