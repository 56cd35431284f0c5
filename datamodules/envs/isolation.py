"""What makes an environment behave in a worker as it does in the training process."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np


class WorkerError(Exception):
    """Carries any exception of an environment as text, since not all can be pickled."""


class GlobalGenerators:
    """A stream of its own behind `random` and `numpy.random`, for as long as it is entered."""

    def __init__(self, seed: int) -> None:
        self._state: Any = random.Random(seed).getstate(), np.random.MT19937(seed)

    def __enter__(self) -> None:
        outer = random.getstate(), np.random.get_bit_generator()
        random.setstate(self._state[0])
        np.random.set_bit_generator(self._state[1])
        self._state = outer

    def __exit__(self, *_: object) -> None:
        self.__enter__()  # which swaps them back

    def position(self) -> str:
        """It changes with each draw."""
        return repr((self._state[0], self._state[1].state["state"]["pos"], self._state[1].state["state"]["key"].sum()))


class Within(gym.Wrapper[Any, Any, Any, Any]):
    """Resets and steps inside a context."""

    def __init__(self, env: gym.Env[Any, Any], context: Callable[[], Any]) -> None:
        super().__init__(env)
        self._context = context

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        with self._context():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._context():
            return self.env.step(action)


@contextmanager
def errors_as_text() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise WorkerError(f"{type(error).__name__}: {error}") from None
