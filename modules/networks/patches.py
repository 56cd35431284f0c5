"""A cheap encoder of pixels, for CPUs: its convolutions do not overlap, as in data-efficient Rainbow."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...datamodules.spec import Part
from .encoders import Encoder
from .layers import as_floats
from .sizes import NetworkSizes

PATCH, GROUP = 6, 2  # pixels along a patch's side, and patches along a cell's side
CELL = PATCH * GROUP


class PatchEncoder(Encoder):
    """Two small layers for pixels in place of DQN's three, and the usual for other parts."""

    def encoder_for(self, part: Part, sizes: NetworkSizes) -> nn.Module:
        return Patches(part, sizes.channels) if part.kind == "pixels" else super().encoder_for(part, sizes)


class Patches(nn.Module):
    """A convolution of size and stride 6, then one of size and stride 2. Each is a single matrix product."""

    def __init__(self, part: Part, channels: tuple[int, ...]) -> None:
        super().__init__()
        height, width, colours = part.shape
        rows, columns = math.ceil(height / CELL), math.ceil(width / CELL)
        self.padding, self.scale = (0, 0, 0, -width % CELL, 0, -height % CELL), part.scale[0]
        self.patch = nn.Linear(PATCH**2 * colours, channels[0], bias=False)
        self.cell = nn.Linear(GROUP**2 * channels[0], channels[1])
        self.map_shape = (rows, columns, channels[1])
        self.size = math.prod(self.map_shape)

    def forward(self, frames: Tensor) -> Tensor:
        rows, columns, _ = self.map_shape
        # Gathering pairs of bytes is four times as fast as permuting the frames.
        words = functional.pad(frames, self.padding).flatten(1).view(torch.int16)
        order = torch.arange(words.shape[1], device=frames.device)
        order = order.view(rows, GROUP, PATCH, columns, GROUP, -1).permute(0, 3, 1, 4, 2, 5).flatten()
        pixels = as_floats(words.gather(1, order.expand_as(words)).view(frames.dtype))
        patches = functional.linear(pixels.view(-1, self.patch.in_features), self.patch.weight / self.scale).relu_()
        cells: Tensor = self.cell(patches.view(-1, self.cell.in_features)).relu_()
        return cells.view(len(frames), -1)
