"""The unit of storage: a few consecutive steps of one environment, never changed once written."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import zstandard

from ..spec import Array
from ..steps import SCALARS


class Chunks(NamedTuple):
    """N chunks of C steps."""

    key: Array  # [N] the run's step count when the chunk began, plus its lane: unique, and ever growing
    lane: Array  # [N] its environment's index over all ranks
    length: Array  # [N] steps in use; the rest is padding
    state: Array  # [N, H] recurrent state before the first step
    steps: Array  # [N, C] of SCALARS
    observations: Array  # [N] of compressed bytes

    def take(self, index: Array) -> Chunks:
        return Chunks(*(column[index] for column in self))

    @staticmethod
    def join(groups: Iterable[Chunks]) -> Chunks:
        """All of them, oldest first."""
        chunks = Chunks(*map(np.concatenate, zip(*groups, strict=True)))
        return chunks.take(np.argsort(chunks.key))


def blank_steps(shape: tuple[int, ...]) -> Array:
    """Padding: no transition leads into a step marked `first`, so nothing learns from it."""
    steps = np.zeros(shape, SCALARS)
    steps["first"] = True
    return steps


def compress(observations: Array) -> Array:
    """[N, C, bytes] to N strings of bytes. Frames compress well together, as neighbours differ little."""
    compressor = zstandard.ZstdCompressor(level=1)
    # Copied, as each result holds on to the memory of the uncompressed size.
    return np.array([memoryview(compressor.compress(chunk)).tobytes() for chunk in observations], dtype=object)


def decompress_into(windows: Array, compressed: Array) -> None:
    """Fill `windows` [B, L, bytes] from the first L steps of `compressed` [B, chunks in a window]."""
    decompressor = zstandard.ZstdDecompressor()
    for window, chunks in zip(windows, compressed, strict=True):
        decompressor.stream_reader(b"".join(chunks), read_across_frames=True).readinto(window)
