"""BYOL-Explore's encoder of pixels: IMPALA's residual network, with group normalisation."""

import math

from torch import Tensor, nn

from ...datamodules.spec import Part
from ...errors import require
from .encoders import Encoder, EncoderInputs
from .layers import convolve
from .sizes import NetworkSizes

BLOCKS_PER_STAGE = 2


class ResidualEncoder(Encoder):
    """Three stages of a convolution, a pooling and two residual blocks for pixels, and the usual for other parts."""

    def __init__(self, inputs: EncoderInputs) -> None:
        require(any(part.kind == "pixels" for part in inputs.parts), "the residual encoder needs pixels to observe")
        super().__init__(inputs)

    def encoder_for(self, part: Part, sizes: NetworkSizes) -> nn.Module:
        return _Stages(part, sizes.channels) if part.kind == "pixels" else super().encoder_for(part, sizes)


class _Stages(nn.Module):
    def __init__(self, part: Part, channels: tuple[int, ...]) -> None:
        super().__init__()
        self.scale = part.scale[0]
        self.layers = nn.Sequential()
        for before, after in zip((part.shape[2], *channels), channels, strict=False):
            self.layers.extend([nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)])
            self.layers.extend(_Block(after) for _ in range(BLOCKS_PER_STAGE))
        self.layers.append(nn.ReLU())
        self.map_shape = (*(math.ceil(side / 2 ** len(channels)) for side in part.shape[:2]), channels[-1])
        self.size = math.prod(self.map_shape)

    def forward(self, frames: Tensor) -> Tensor:
        return convolve(self.layers, frames / self.scale)


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for _ in range(2):
            self.layers.extend([nn.GroupNorm(1, channels), nn.ReLU(), nn.Conv2d(channels, channels, 3, padding=1)])

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.layers(features)
        return features + change
