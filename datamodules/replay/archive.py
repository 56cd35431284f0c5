"""Replay on disk: each save adds one file a rank, holding only the chunks that are new."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib.recfunctions import require_fields

from ...errors import InputError
from ...files import atomic_write
from ..ranks import Ranks
from ..steps import SCALARS
from .buffer import Replay
from .chunks import Chunks

log = logging.getLogger(__name__)


class Archive:
    """The files never change. Which of them count, and all priorities, are kept in the checkpoint."""

    def __init__(self, directory: Path, replay: Replay, ranks: Ranks, saved: dict[str, Any] | None = None) -> None:
        self._directory, self._replay, self._ranks = directory, replay, ranks
        self._last_keys: dict[str, int] = {}  # for every rank's files, the newest key in each
        self.lost: list[str] = []  # files that were missing or damaged
        self._gaps: list[int] = list(saved.get("gaps", ())) if saved else []  # the first key of each lost file
        if saved:
            self._load(saved)

    def save(self) -> dict[str, Any]:
        """Write the new chunks and return what the checkpoint must hold. All ranks call it together."""
        new = self._replay.chunks_from(max(self._last_keys.values(), default=-1) + 1)
        written = {}
        if len(new.key):
            name = f"{new.key[0]:012d}-{new.key[-1]:012d}.npz"
            _write(self._directory / name, new)
            written[name] = int(new.key[-1])
        shards = self._ranks.gather((written, *self._replay.priorities(), self._replay.max_priority))
        files, keys, priorities, max_priorities = zip(*shards, strict=True)
        all_keys = np.concatenate(keys)
        oldest = all_keys.min() if len(all_keys) else np.inf
        for shard_files in files:
            self._last_keys |= shard_files
        self._last_keys = {name: key for name, key in self._last_keys.items() if key >= oldest}
        return {
            "files": dict(self._last_keys),
            "gaps": [key for key in self._gaps if key >= oldest],
            "keys": torch.from_numpy(all_keys),
            "priorities": torch.from_numpy(np.concatenate(priorities)),
            "max_priorities": list(max_priorities),
        }

    def _load(self, state: dict[str, Any]) -> None:
        """Fill replay with this rank's lanes, however many ranks wrote them."""
        keys, priorities = state["keys"].numpy(), state["priorities"].numpy()
        groups = []
        for name, last_key in state["files"].items():
            if (chunks := _read(self._directory / name)) is None:
                self.lost.append(name)
                self._gaps.append(int(name.partition("-")[0]))
                continue
            self._last_keys[name] = last_key
            is_mine = chunks.lane % self._ranks.count == self._ranks.index
            groups.append(chunks.take(is_mine & np.isin(chunks.key, keys)))
        self._replay.max_priority = state["max_priorities"][self._ranks.index % len(state["max_priorities"])]
        if groups:
            chunks = Chunks.join(groups)
            _cut_at_gaps(chunks, self._gaps)
            self._replay.add(chunks)
            self._replay.set_priorities(keys, priorities)
        if self.lost:
            left = int(self._ranks.totals(self._replay.num_steps)[0])
            if self._ranks.index == 0:
                names = f"{', '.join(self.lost)} in {self._directory}"
                log.warning("Lost replay, missing or damaged: %s. Continuing with the %d steps left.", names, left)

    def discard_stale_files(self) -> None:
        for path in self._directory.glob("[0-9]*-[0-9]*.npz*"):
            if path.name not in self._last_keys:
                path.unlink()


def _cut_at_gaps(chunks: Chunks, gaps: list[int]) -> None:
    """Start each lane afresh after a lost file, so that no transition joins the steps on its two sides."""
    for gap in gaps:
        later = np.flatnonzero(chunks.key > gap)
        chunks.steps["first"][later[np.unique(chunks.lane[later], return_index=True)[1]], 0] = True


def _write(path: Path, chunks: Chunks) -> None:
    columns = chunks._asdict()
    columns["observations"] = np.frombuffer(b"".join(chunks.observations), np.uint8)
    columns["observation_ends"] = np.cumsum([len(blob) for blob in chunks.observations])
    with atomic_write(path) as file:
        np.savez(file, **columns)


def _read(path: Path) -> Chunks | None:
    try:
        with np.load(path, allow_pickle=False) as file:
            columns = dict(file)
        blobs = np.split(columns["observations"], columns.pop("observation_ends")[:-1])
        columns["observations"] = np.array([blob.tobytes() for blob in blobs], dtype=object)
        columns["steps"] = require_fields(columns["steps"], SCALARS)  # format 2 has one more
        return Chunks(**columns)
    except PermissionError as error:  # it may be whole, and the next save would delete it
        raise InputError(f"cannot read the replay file {path}: {error.strerror}") from error
    except Exception:  # damage can surface as almost any error of zipfile's or NumPy's
        return None
