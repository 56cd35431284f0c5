"""What the data module needs of the agent."""

from typing import Protocol

from torch import nn

from .memory import Footprint
from .spec import Array
from .steps import Steps


class Policy(Protocol):
    """Acts for a fixed set of environments, on its own copy of the agent's state."""

    @property
    def episodic(self) -> nn.Module | None: ...

    def refresh(self) -> None: ...

    def recurrent_state(self) -> Array: ...

    def __call__(self, step: Steps[Array], arm: Array) -> tuple[Array, Array]: ...


class PolicySource(Protocol):
    num_arms: int
    state_size: int

    @property
    def footprint(self) -> Footprint: ...

    def make_policy(self, num_envs: int, *, with_novelty: bool, collector: int | None = None) -> Policy: ...
