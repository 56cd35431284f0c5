"""A ring of chunks, from which overlapping windows are sampled by priority."""

import math
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from ..settings import ReplaySettings
from ..spec import Array
from .chunks import Chunks, blank_steps
from .priorities import Priorities

MIN_ERROR = 1e-6  # a window that is fitted perfectly can still be drawn


class Windows(NamedTuple):
    key: Array  # [B]
    state: Array  # [B, H]
    steps: Array  # [B, L] of SCALARS
    observations: Array  # [B, chunks in a window] of compressed bytes
    weight: Array  # [B]


class Replay:
    """Each chunk starts one window, which runs on through the next chunks of its lane.

    A window can be drawn once it is complete, and until its first chunk is overwritten.
    """

    def __init__(self, settings: ReplaySettings, *, ranks: int, state_size: int) -> None:
        self.chunk_length, self.window_length = chunk_length, window_length = settings.period, settings.window_length
        self.priority_exponent, self.importance_exponent = settings.priority_exponent, settings.importance_exponent
        self.state_size = state_size
        self.num_slots = slots = settings.capacity // ranks // chunk_length
        self.max_priority = 1.0
        self.num_steps = 0
        self._chunks = Chunks(
            key=np.full(slots, -1),
            lane=np.zeros(slots, np.int32),
            length=np.zeros(slots, np.int32),
            state=np.zeros((slots, state_size), np.float16),
            steps=blank_steps((slots, chunk_length)),
            observations=np.full(slots, b"", object),
        )
        self._priorities = Priorities(slots)
        self._added = 0
        self._compressed_bytes = 0
        span = math.ceil(window_length / chunk_length)
        self._window_slots = np.zeros((slots, span), np.int32)
        self._lane_tails: dict[int, deque[int]] = defaultdict(lambda: deque(maxlen=span))

    @property
    def can_sample(self) -> bool:
        return self._priorities.total > 0

    @property
    def num_bytes(self) -> int:
        """Memory taken by the chunks stored now."""
        ring = sum(column.nbytes for column in self._chunks) + self._window_slots.nbytes
        return self._compressed_bytes + ring * min(self._added, self.num_slots) // self.num_slots

    @property
    def bytes_per_step(self) -> float:
        return self.num_bytes / (min(self._added, self.num_slots) * self.chunk_length)

    def add(self, chunks: Chunks) -> None:
        """Store chunks whose keys follow all earlier ones. Windows they complete get the top priority."""
        chunks = chunks.take(np.arange(len(chunks.key))[-self.num_slots :])
        positions = self._added + np.arange(len(chunks.key))
        slots = positions % self.num_slots
        self._added += len(slots)
        self.num_steps += int(chunks.length.sum() - self._chunks.length[slots].sum())
        self._compressed_bytes += sum(map(len, chunks.observations))
        self._compressed_bytes -= sum(map(len, self._chunks.observations[slots]))
        for stored, column in zip(self._chunks, chunks, strict=True):
            stored[slots] = column
        self._priorities[slots] = 0.0

        complete = []
        for lane, position in zip(chunks.lane.tolist(), positions.tolist(), strict=True):
            tail = self._lane_tails[lane]
            tail.append(position)
            if len(tail) == tail.maxlen and tail[0] >= self._added - self.num_slots:
                complete.append(tuple(tail))
        if complete:
            windows = np.array(complete) % self.num_slots
            self._window_slots[windows[:, 0]] = windows
            self._priorities[windows[:, 0]] = self.max_priority

    def sample(self, count: int, rng: np.random.Generator) -> Windows:
        starts = self._priorities.sample(count, rng)
        slots = self._window_slots[starts]
        weight = self._priorities[starts] ** -self.importance_exponent
        return Windows(
            key=self._chunks.key[starts],
            state=self._chunks.state[starts],
            steps=self._chunks.steps[slots].reshape(count, -1)[:, : self.window_length],
            observations=self._chunks.observations[slots],
            weight=weight / weight.max(),
        )

    def update_priorities(self, keys: Array, errors: Array) -> None:
        priorities = np.maximum(errors, MIN_ERROR) ** self.priority_exponent
        self.set_priorities(keys, priorities)
        # The maximum fades, or one early spike would let new windows crowd out all others for good.
        self.max_priority = max(0.99 * self.max_priority, float(priorities.max()))

    def set_priorities(self, keys: Array, priorities: Array) -> None:
        """Keys of windows that are overwritten, incomplete or another rank's are passed over."""
        oldest = self._added % self.num_slots
        stored = self._chunks.key
        # The ring holds two ascending runs of keys: the newer before `oldest`, the older from it on.
        older = oldest + np.searchsorted(stored[oldest:], keys)
        slots = np.where(keys >= stored[0], np.searchsorted(stored[: oldest or None], keys), older)
        slots %= self.num_slots
        is_live = (stored[slots] == keys) & (self._priorities[slots] > 0) & (priorities > 0)
        self._priorities[slots[is_live]] = priorities[is_live]

    def priorities(self) -> tuple[Array, Array]:
        """The keys of all chunks, oldest first, and their priorities (0 for an incomplete window)."""
        slots = self._slots_by_age()
        return self._chunks.key[slots], self._priorities[slots]

    def chunks_from(self, key: int) -> Chunks:
        slots = self._slots_by_age()
        return self._chunks.take(slots[self._chunks.key[slots] >= key])

    def _slots_by_age(self) -> Array:
        return np.arange(max(0, self._added - self.num_slots), self._added) % self.num_slots
