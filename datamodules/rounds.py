"""A round, which is one Lightning epoch: every environment plays a chunk, while the updates that are due run."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch.utils.data import IterableDataset

from .bandit import Bandit
from .collector import Collector, Findings
from .discoveries import Discoveries
from .memory import require_fit
from .plan import Plan
from .replay.chunks import Chunks
from .replay.sampler import Sampler
from .signals import Abandoned, waiting_for_environments
from .steps import Batch, Episode


@dataclass
class Clock:
    """Where a run stands. It is the same on every rank."""

    env_steps: int = 0
    updates_due: float = 1.0  # the first update follows the warm-up at once


@dataclass(kw_only=True, eq=False)
class Rounds(IterableDataset[Callable[[], Batch]]):
    """`begin`, the batches that are due (none in the warm-up), then `finish`.

    Chunks are played with the weights from before the round's updates, and enter replay after them.
    So the result is the same whether or not collecting overlaps with learning, as it does on a GPU.
    """

    plan: Plan
    collectors: Sequence[Collector]
    sampler: Sampler
    bandit: Bandit
    discoveries: Discoveries
    clock: Clock
    warmup_end: int

    def __post_init__(self) -> None:
        self.replay, self.ranks = self.sampler.replay, self.plan.ranks
        self.overlaps = self.ranks.device.type == "cuda"  # on a CPU, the two would take the same cores from each other
        self.latest_steps = 0  # that the latest round played, over all ranks
        self.latest_episodes: list[Episode] = []  # that ended in it, on this rank
        self.is_abandoned = False  # after a signal, some rank has given up waiting for its environments
        self._in_flight: Iterator[tuple[Chunks, Findings]] | None = None
        self._is_learning = self._has_warmed_up()
        self._pool = ThreadPoolExecutor(len(self.collectors), "explore57-collect", self._set_up_thread)

    @property
    def updates(self) -> int:
        return int(self.clock.updates_due) if self._is_learning else 0

    @property
    def is_finished(self) -> bool:
        """Whether the budget is collected and trained on."""
        return self.clock.env_steps >= self.plan.settings.steps and not self.updates

    def begin(self) -> None:
        first_key, steps_left = self.clock.env_steps, self.plan.settings.steps - self.clock.env_steps
        self._length = length = min(math.ceil(steps_left / self.plan.total_envs), self.plan.settings.period)
        if length > 0:
            for collector in self.collectors:
                collector.prepare()
            run = self._pool.map if self.overlaps or len(self.collectors) > 1 else map
            self._in_flight = run(lambda collector: collector.collect(length, first_key), self.collectors)
            if not self.overlaps:
                self._in_flight = iter(self._wait(self._in_flight))

    def __iter__(self) -> Iterator[Callable[[], Batch]]:
        for _ in range(self.updates):
            yield self.sampler.start_batch(self.clock.env_steps)

    def finish(self) -> None:
        """Store what was played, and advance the clock. All ranks call it together."""
        self.latest_steps, self.latest_episodes = 0, []
        if self._in_flight is None:
            return
        played, self._in_flight = self._wait(self._in_flight), None
        own = [findings for _, findings in played]
        by_rank = self.ranks.gather(own)
        if not all(by_rank):
            self.is_abandoned = True
            return
        self.replay.add(Chunks.join(chunks for chunks, _ in played))
        self.latest_steps = self._length * self.plan.total_envs
        self.latest_episodes = [episode for findings in own for episode in findings.episodes]
        self.clock.env_steps += self.latest_steps
        self.clock.updates_due += self._is_learning * self.latest_steps * self.plan.updates_per_step
        self._is_learning = self._is_learning or self._has_warmed_up()

        shared = [findings for rank in by_rank for findings in rank]
        is_blind = self.plan.settings.reward_free  # then an arm is as good as it is curious
        episodes = (episode for findings in shared for episode in findings.episodes)
        self.bandit.record((each.arm, float(each.arm) if is_blind else each.score) for each in episodes)
        for findings in shared:
            self.discoveries.infos.add(findings.episodes)
            self.discoveries.add(findings.fingerprints, self.clock.env_steps if findings.is_rewarded else None)
        # How well observations compress shows only now, and changes as the agent gets further.
        capacity = min(self.plan.settings.steps, self.plan.settings.capacity)
        require_fit("capacity", capacity, self.replay.bytes_per_step, self.plan.replay_bytes)

    def close(self) -> None:
        self._pool.shutdown(wait=not self.is_abandoned)
        self.sampler.close()
        for collector in self.collectors:
            collector.actor.envs.close()

    def _wait(self, in_flight: Iterator[tuple[Chunks, Findings]]) -> list[tuple[Chunks, Findings]]:
        with suppress(Abandoned), waiting_for_environments():
            return list(in_flight)
        return []

    def _has_warmed_up(self) -> bool:
        return self.clock.env_steps >= self.warmup_end and all(self.ranks.gather(self.replay.can_sample))

    def _set_up_thread(self) -> None:
        if self.ranks.device.type == "cuda":
            torch.cuda.set_device(self.ranks.device)  # a new thread starts on GPU 0
        torch.set_num_threads(1 if self.overlaps else self.plan.collector_threads)
