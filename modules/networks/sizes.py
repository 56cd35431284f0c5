"""The settings that shape the networks."""

from dataclasses import dataclass

from ...datamodules.errors import require_within

MAX_WIDTH = 10**7  # beyond it, torch cannot even count the weights


@dataclass(frozen=True)
class NetworkSizes:
    """The shape of the Q-network.

    Args:
        channels: Of the convolutions: all three for pixels, the first two for grids.
        embedding: Of an encoded observation.
        state: Of the GRU.
        hidden: Of the hidden layers in the heads, and in the encoder of vectors.
        waves: Sine features added to each vector of up to 32 numbers.
        separate: Give the extrinsic values an encoder and a GRU of their own, as Agent57 does.
        reads_rewards: Feed the GRU the latest reward and episodic novelty, beside the action.
    """

    channels: tuple[int, int, int] = (16, 32, 32)
    embedding: int = 64
    state: int = 64
    hidden: int = 128
    waves: int = 64
    separate: bool = False
    reads_rewards: bool = False

    def __post_init__(self) -> None:
        for channels in self.channels:
            require_within(1, MAX_WIDTH, channels=channels)
        require_within(1, MAX_WIDTH, state=self.state, hidden=self.hidden)
        require_within(0, MAX_WIDTH, waves=self.waves)
        require_within(2, MAX_WIDTH, embedding=self.embedding)
