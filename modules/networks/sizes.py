"""The settings that shape the networks."""

from dataclasses import dataclass
from typing import Annotated

from ...ranges import Range, checked

MAX_WIDTH = 10**7  # beyond it, torch cannot even count the weights
Width = Annotated[int, Range(1, MAX_WIDTH)]


@checked
@dataclass(frozen=True)
class NetworkSizes:
    """The shape of the Q-network."""

    channels: tuple[Width, Width, Width] = (16, 32, 32)
    """The channels of the convolutions: all three for pixels, the first two for grids."""
    embedding: Annotated[int, Range(2, MAX_WIDTH)] = 64
    """The size of an encoded observation."""
    state: Width = 64
    """The size of the GRU's state."""
    hidden: Width = 128
    """The width of the hidden layers in the heads, and in the encoder of vectors."""
    fourier_features: Annotated[int, Range(0, MAX_WIDTH)] = 64
    """Sines of random projections that are added to each vector of up to 32 numbers."""
    separate: bool = False
    """Give the extrinsic values an encoder and a GRU of their own, as Agent57 does."""
    reads_rewards: bool = False
    """Feed the GRU the latest reward and episodic novelty, beside the action."""
