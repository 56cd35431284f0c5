"""What an environment looks like to the agent.

Every observation, however nested, travels as one row of bytes. Its parts say how to read that row.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import require

Array = NDArray[Any]
PartKind = Literal["pixels", "planes", "grid", "categories", "vector"]


@dataclass(frozen=True)
class Part:
    """One leaf of an observation space.

    Attributes:
        kind: Which encoder reads it. Pixels, planes (small pictures) and grids are [height, width, channels]; the
            others are flat.
        scale: The number of categories of each channel (grid) or entry (categories), or else the
            magnitude to divide by.
    """

    kind: PartKind
    shape: tuple[int, ...]
    dtype: str
    scale: tuple[float, ...]

    @property
    def num_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Packing:
    """What an environment's spaces leave open."""

    action_bins: int = 3
    env_format: int = 3
    has_action_mask: bool = False  # then the last part has a byte for each action, which is 1 if it is legal


@dataclass(frozen=True)
class EnvSpec:
    """An environment's spaces, and how it is evaluated.

    Attributes:
        protocol: The settings that a reported score depends on.
        spaces: In words, by name: the space of each part in turn, and then that of the actions.
    """

    parts: tuple[Part, ...]
    num_actions: int
    evaluation_epsilon: float = 0.0
    protocol: dict[str, Any] = field(default_factory=dict)
    spaces: dict[str, str] = field(default_factory=dict)
    packing: Packing = Packing()

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> EnvSpec:
        parts = (Part(p["kind"], tuple(p["shape"]), p["dtype"], tuple(p["scale"])) for p in plain["parts"])
        fields: dict[str, Any] = plain | {"parts": tuple(parts), "packing": Packing(**plain["packing"])}
        return cls(**fields)

    def require_spaces_of(self, trained: EnvSpec) -> None:
        """Weights and replay would be misread under any other."""
        for name in trained.spaces | self.spaces:
            was, now = (spec.spaces.get(name, "absent") for spec in (trained, self))
            require(was == now, f"the environment's {name} space has changed: it was {was}, and is {now}")
        require(
            list(trained.spaces) == list(self.spaces), "the parts of the observation space have changed their order"
        )

    def legal_actions(self, observation: Any) -> Any:
        """[..., actions] from rows [..., bytes], or None if all are always legal."""
        return observation[..., -self.num_actions :] != 0 if self.packing.has_action_mask else None

    @property
    def observation_bytes(self) -> int:
        return sum(part.num_bytes for part in self.parts)

    @property
    def has_pixels(self) -> bool:
        return any(part.kind == "pixels" for part in self.parts)

    @property
    def repeats_exactly(self) -> bool:
        """Whether a revisited state can be expected to look the same to the byte."""
        return not self.has_pixels and all(part.dtype != "float32" for part in self.parts)
