"""The loop that alternates collecting and learning at a fixed replay ratio."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch.utils.data import IterableDataset

from .bandit import Bandit
from .batch import Batch, Episode
from .collector import Block, Collector
from .discoveries import Discoveries
from .memory import require_fit
from .ranks import Ranks
from .replay.buffer import Replay
from .replay.chunks import Chunks
from .replay.sampler import Sampler


@dataclass
class Clock:
    """Where a run stands. It is the same on every rank."""

    env_steps: int = 0
    updates_due: float = 1.0  # the first update follows the warm-up at once


@dataclass(kw_only=True)
class ReplayStream(IterableDataset[Batch | None]):
    """Yields batches, and None after each block of environment steps.

    None marks the moment at which collectors rest and all ranks agree on the clock: callbacks log,
    evaluate, save and stop there, during the warm-up too.

    A block is played with the weights from before that round's updates, and enters replay after them.
    So the result is the same whether or not collecting overlaps with learning.
    """

    collectors: Sequence[Collector]
    replay: Replay
    sampler: Sampler
    bandit: Bandit
    discoveries: Discoveries
    clock: Clock
    ranks: Ranks
    budget: int
    warmup: int
    updates_per_step: float
    overlap: bool
    collector_threads: int
    spare_bytes: float  # for replay, on all ranks together
    on_finished: Callable[[], None]

    def __post_init__(self) -> None:
        self.latest_episodes: list[Episode] = []
        self.is_finished = False
        self._total_envs = self.ranks.count * sum(each.actor.envs.count for each in self.collectors)
        self._is_learning = False
        self._pool = ThreadPoolExecutor(
            len(self.collectors),
            "explore57-collect",
            initializer=torch.set_num_threads,
            initargs=(self.collector_threads,),
        )

    def __len__(self) -> int:
        return sys.maxsize  # Lightning would read one batch ahead of a dataset without a length

    def __iter__(self) -> Iterator[Batch | None]:
        clock = self.clock
        while not self.is_finished:
            if not self._is_learning and clock.env_steps >= self.warmup:
                self._is_learning = all(self.ranks.gather(self.replay.can_sample))
                yield from self._batches(limit=1)  # alone, as CUDA graphs are captured during it
            length = math.ceil((self.budget - clock.env_steps) / self._total_envs)
            length = min(length, self.replay.chunk_length)
            blocks = self.collect(length) if length > 0 else iter(())
            yield from self._batches()
            self._store(list(blocks), length)
            if self.is_finished:
                self.on_finished()
            yield None

    def close(self) -> None:
        self._pool.shutdown()
        self.sampler.close()
        for collector in self.collectors:
            collector.actor.envs.close()

    def collect(self, length: int) -> Iterator[Block]:
        """Play a block; with overlap, only begin it."""
        first_key = self.clock.env_steps
        for collector in self.collectors:
            collector.prepare()
        run = self._pool.map if self.overlap or len(self.collectors) > 1 else map
        blocks = run(lambda collector: collector.collect(length, first_key), self.collectors)
        return blocks if self.overlap else iter(list(blocks))

    def _batches(self, limit: int = sys.maxsize) -> Iterator[Batch]:
        for _ in range(min(int(self.clock.updates_due), limit) if self._is_learning else 0):
            self.clock.updates_due -= 1
            yield self.sampler.sample(self.clock.env_steps)

    def _store(self, blocks: list[Block], length: int) -> None:
        self.latest_episodes = [episode for block in blocks for episode in block.episodes]
        self.is_finished = not blocks
        if blocks:
            self.replay.add(Chunks.join(block.chunks for block in blocks))
            self.clock.env_steps += length * self._total_envs
            self.clock.updates_due += self._is_learning * length * self._total_envs * self.updates_per_step
            for block in blocks:
                is_rewarded = (block.chunks.steps["reward"] > 0).any()
                self.discoveries.add(block.fingerprints, reward_step=self.clock.env_steps if is_rewarded else None)
            # How well observations compress shows only now, and changes as the agent gets further.
            capacity = min(self.budget, self.replay.num_slots * self.replay.chunk_length * self.ranks.count)
            require_fit("capacity", capacity, self.replay.bytes_per_step, self.spare_bytes)
        if self.latest_episodes:
            self.bandit.record((episode.arm, episode.score) for episode in self.latest_episodes)
