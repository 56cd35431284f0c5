"""Saving a run, so that the same command continues it."""

import io
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from ..errors import InputError, RunError, require
from ..files import atomic_write
from ..migrations import RUN_FORMAT
from .base import data_of
from .evaluation import Evaluation

Summary = dict[str, Any]


def read_checkpoint(path: Path) -> dict[str, Any]:
    return read_file(path, "checkpoint", key="explore57", newest_format=RUN_FORMAT)


def read_file(path: Path, kind: str, *, key: str, newest_format: int) -> dict[str, Any]:
    """Tensors and builtins only: loading runs no code from the file."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise InputError(f"there is no {kind} at {path}") from None
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged, or is no explore57 {kind}") from error
    require(isinstance(content, dict) and key in content, f"{path} is no explore57 {kind}")
    version = content[key]["format"]
    require(version <= newest_format, f"{path} has format {version}, which needs a newer explore57")
    return dict(content)


def write_file(content: dict[str, Any], file: BinaryIO) -> None:
    torch.save(content, buffer := io.BytesIO())  # torch would hide a full disk behind an error of its own
    file.write(buffer.getbuffer())


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writes through the system's temporary folder, and swallows some failures.

    Args:
        config: The run's configuration. With it inside, any checkpoint of the run can be evaluated alone.
    """

    def __init__(self, config: str) -> None:
        self._config = config

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        checkpoint["explore57"]["config"] = self._config
        with atomic_write(Path(path)) as file:
            write_file(checkpoint, file)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


class Checkpointing(Checkpoint):
    """Saves at intervals of time, after the best evaluation so far, and when training ends.

    Args:
        summarize: Makes the run's summary from its counts. The checkpoint holds it, so the two cannot disagree.
        on_saved: Called on the first rank with that summary, once the checkpoint is safe.
    """

    def __init__(
        self,
        path: Path,
        seconds: float,
        evaluation: Evaluation,
        summarize: Callable[[Summary], Summary],
        on_saved: Callable[[Summary], None],
    ) -> None:
        self._path, self._seconds, self._summarize, self._on_saved = path, seconds, summarize, on_saved
        self._evaluation = evaluation
        self._summary: Summary = {}
        self._earlier_seconds = 0.0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start_time = self._saved_time = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        is_due = time.monotonic() - self._saved_time >= self._seconds or self._evaluation.is_best(trainer)
        if data_of(trainer).ranks.totals(is_due)[0] and not trainer.should_stop:  # the ranks' clocks differ
            self.save(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.save(trainer)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["explore57"] = {"seconds": self._train_seconds, "summary": self._summary}

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        self._earlier_seconds = checkpoint["explore57"].get("seconds", 0.0)

    @property
    def _train_seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._start_time

    def save(self, trainer: Trainer) -> None:
        if not all(weight.isfinite().all() for weight in trainer.lightning_module.parameters()):
            raise RunError(f"the weights are not finite after update {trainer.global_step}")
        data = data_of(trainer)
        counts = {
            "env_steps": data.env_steps,
            "updates": trainer.global_step,
            "replay_steps": int(data.ranks.totals(data.rounds.replay.num_steps)[0]),
            "train_seconds": round(self._train_seconds, 3),
        }
        summary = self._summary = self._summarize(counts)
        try:
            trainer.save_checkpoint(self._path, weights_only=False)
        except OSError as error:
            raise RunError(f"cannot save to {self._path.parent}: {error.strerror}") from None
        self._summary = {}  # it describes no checkpoint of another callback's
        if trainer.is_global_zero:
            self._on_saved(summary)
            if data.archive:
                data.archive.discard_stale_files()
        trainer.strategy.barrier()  # or a fast rank's next file could be taken for a stale one
        self._saved_time = time.monotonic()
