"""Turning an actor's play into chunks for replay."""

from typing import NamedTuple

import numpy as np

from .actor import Actor
from .batch import Episode
from .discoveries import fingerprints
from .replay.chunks import Chunks, blank_steps, compress
from .spec import Array


class Block(NamedTuple):
    chunks: Chunks
    episodes: list[Episode]
    fingerprints: Array  # of its observations


class Collector:
    """Fills one chunk for each of its environments at a time. It can run on a thread of its own."""

    def __init__(self, actor: Actor, lanes: Array, chunk_length: int) -> None:
        self.actor = actor
        self._lanes = lanes
        self._shape = (len(lanes), chunk_length)
        self._observations = np.zeros((*self._shape, actor.timestep.observation.shape[1]), np.uint8)

    def prepare(self) -> None:
        """Take the learner's weights for the next block. Call it from the learner's thread."""
        self._state = self.actor.policy.recurrent_state()
        self.actor.policy.refresh()

    def collect(self, length: int, first_key: int) -> Block:
        """Play `length` steps. Only a run's last block may be shorter than a chunk."""
        actor, steps, episodes = self.actor, blank_steps(self._shape), []
        for time in range(length):
            now, column = actor.timestep, steps[:, time]
            self._observations[:, time] = now.observation
            column["action"], column["action_prob"] = actor.action, actor.action_prob
            column["reward"], column["first"], column["terminal"] = now.reward, now.first, now.terminal
            column["novelty"] = actor.step()
            episodes += [actor.episode(env) for env in np.flatnonzero(actor.timestep.last)]
        chunks = Chunks(
            key=first_key + self._lanes,
            lane=self._lanes,
            length=np.full(len(self._lanes), length),
            state=self._state,
            steps=steps,
            observations=compress(self._observations),
        )
        return Block(chunks, episodes, fingerprints(self._observations[:, :length]))
