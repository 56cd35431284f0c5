"""The record of a step, from acting through replay to the loss."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from torch import Tensor

COST_RATIO = 10  # costs are scaled to a tenth of gains, or an agent that has met only costs would not explore


class Steps[T](NamedTuple):
    """Observations, each with the transition that led into it: [envs, ...] while acting, [B, L, ...] in a batch."""

    observation: T  # a row of bytes, as laid out by EnvSpec.parts
    action: T
    reward: T  # the environment's
    novelty: T  # episodic, computed while acting
    first: T  # it comes from a reset, so no transition leads in
    terminal: T  # a true ending, not a time limit


# How replay stores each field. Observations are compressed apart from these.
SCALARS = np.dtype(list(zip(Steps._fields[1:], ["<i4", "<f4", "<f4", "?", "?"], strict=True)))


def between(steps: Steps[Tensor], start: int, stop: int | None = None) -> Steps[Tensor]:
    return Steps(*(field[:, start:stop] for field in steps))


class Batch(NamedTuple):
    """B sequences of L steps: the burn-in, the trained steps, and one to bootstrap from. They may span episodes."""

    steps: Steps[Tensor]
    state: Tensor  # [B, H] recurrent state before step 0
    weight: Tensor  # [B] importance-sampling weight
    age: Tensor  # [B] environment steps since the sequence began
    key: Tensor  # [B] names the sequence, for its new priority


class Episode(NamedTuple):
    score: float  # the environment's own return, undiscounted
    length: int
    arm: int
    is_success: bool | None
    info: dict[str, float]  # the numbers in its last step's


class InfoSums(dict[str, list[float]]):
    """For each number in `info`: its sum over the episodes that have it, and how many do."""

    def add(self, episodes: Iterable[Episode]) -> None:
        for name, value in (item for episode in episodes for item in episode.info.items()):
            total, count = self.get(name, (0.0, 0))
            self[name] = [total + value, count + 1]

    def means(self, *others: InfoSums) -> dict[str, float]:
        pooled = (self, *others)
        sums = {
            name: np.sum([each[name] for each in pooled if name in each], 0) for name in sorted(set().union(*pooled))
        }
        return {name: float(total / count) for name, (total, count) in sums.items()}
