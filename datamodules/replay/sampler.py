"""From compressed windows to a batch on the learner's device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ..batch import Batch
from ..spec import Array
from .buffer import Replay
from .chunks import decompress_into

BYTES_PER_THREAD = 4 * 2**20  # less is not worth a hand-over


class Sampler:
    def __init__(
        self,
        replay: Replay,
        batch_size: int,
        observation_bytes: int,
        device: torch.device,
        cores: int,
        rng: np.random.Generator,
    ) -> None:
        self._replay = replay
        self._shape = (batch_size, replay.window_length, observation_bytes)
        self._device = device
        self._rng = rng
        self._threads = int(np.clip(np.prod(self._shape) // BYTES_PER_THREAD, 1, min(cores, 4)))
        self._pool = ThreadPoolExecutor(self._threads, "explore57-decompress")

    def sample(self, env_steps: int) -> Batch:
        windows = self._replay.sample(self._shape[0], self._rng)
        observation = torch.empty(self._shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        shares = [np.array_split(part, self._threads) for part in (observation.numpy(), windows.observations)]
        list((self._pool.map if self._threads > 1 else map)(decompress_into, *shares))
        steps = windows.steps
        return Batch(
            observation=observation.to(self._device, non_blocking=True),
            action=self._send(steps["action"], np.int64),
            action_prob=self._send(steps["action_prob"], np.float32),
            reward=self._send(steps["reward"], np.float32),
            novelty=self._send(steps["novelty"], np.float32),
            first=self._send(steps["first"], np.bool_),
            terminal=self._send(steps["terminal"], np.bool_),
            state=self._send(windows.state, np.float32),
            weight=self._send(windows.weight, np.float32),
            age=self._send(env_steps - windows.key, np.float32),
            key=self._send(windows.key, np.int64),
        )

    def close(self) -> None:
        self._pool.shutdown()

    def _send(self, array: Array, dtype: type) -> torch.Tensor:
        tensor = torch.from_numpy(array.astype(dtype))
        if self._device.type == "cuda":
            tensor = tensor.pin_memory()  # or the copy would wait for the update that is running
        return tensor.to(self._device, non_blocking=True)
