"""From compressed sequences to a batch on the learner's device."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ..ranks import Ranks
from ..spec import Array
from ..steps import Batch, Steps
from .buffer import Replay, Windows
from .chunks import blank_steps, decompress_into

BYTES_PER_THREAD = 4 * 2**20  # less is not worth a hand-over
TENSOR_DTYPES = {"i": np.int64, "f": np.float32, "b": np.bool_}


class Sampler:
    def __init__(
        self, replay: Replay, batch_size: int, observation_bytes: int, ranks: Ranks, rng: np.random.Generator
    ) -> None:
        self.replay = replay
        self._shape = (batch_size, replay.window_length, observation_bytes)
        self._device, self._rng = ranks.device, rng
        self._threads = min(int(np.prod(self._shape)) // BYTES_PER_THREAD, ranks.cores, 4)
        self._pool = ThreadPoolExecutor(self._threads or 1, "explore57-decompress")

    def start_batch(self, env_steps: int) -> Callable[[], Batch]:
        """Draw sequences by priority, and start to decompress them. Calling the result waits for the batch."""
        windows = self.replay.sample(self._shape[0], self._rng)
        observation = torch.empty(self._shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        shares = [np.array_split(part, self._threads or 1) for part in (observation.numpy(), windows.observations)]
        decompressing = (self._pool.map if self._threads else map)(decompress_into, *shares)

        def complete() -> Batch:
            list(decompressing)
            return self._batch(windows, observation, env_steps)

        return complete

    def blank(self) -> Batch:
        """A batch of the usual shapes, even while replay is empty."""
        zeros, state = np.zeros(self._shape[0], int), np.zeros((self._shape[0], self.replay.state_size))
        windows = Windows(zeros, state, blank_steps(self._shape[:2]), zeros, zeros + 1.0)
        return self._batch(windows, torch.zeros(self._shape, dtype=torch.uint8), 0)

    def close(self) -> None:
        self._pool.shutdown()

    def _batch(self, windows: Windows, observation: torch.Tensor, env_steps: int) -> Batch:
        scalars = (self._send(windows.steps[name]) for name in Steps._fields[1:])
        steps, age = Steps(observation.to(self._device, non_blocking=True), *scalars), env_steps - windows.key
        return Batch(steps, *map(self._send, (windows.state, windows.weight, age.astype(float), windows.key)))

    def _send(self, array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array.astype(TENSOR_DTYPES[array.dtype.kind]))
        if self._device.type == "cuda":
            tensor = tensor.pin_memory()  # or the copy would wait for the update that is running
        return tensor.to(self._device, non_blocking=True)
