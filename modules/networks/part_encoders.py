"""An encoder for each kind of part: from its values [N, ...] to `size` features."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from ...datamodules.envs.layouts import FEW_CATEGORIES
from ...datamodules.spec import Part
from .layers import as_floats, convolve

CPU_FRAMES_AT_ONCE = 128  # their feature maps stay in cache
SYMBOL_WIDTH = 16
HIGHEST_FREQUENCY, FOURIER_AMPLITUDE = 30.0, 0.3


class PixelEncoder(nn.Module):
    """DQN's three convolutions."""

    PATCH = 4

    def __init__(self, part: Part, channels: Sequence[int]) -> None:
        super().__init__()
        self.rows, self.columns = (side // self.PATCH for side in part.shape[:2])
        self.scale = part.scale[0]
        # 2x2 over 4x4 patches is the usual 8x8 at stride 4, in a shape that runs several times as fast.
        self.layers = nn.Sequential(
            nn.Conv2d(part.shape[2] * self.PATCH**2, channels[0], 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels[0], channels[1], 4, stride=2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels[1], channels[2], 3),
            nn.ReLU(inplace=True),
        )
        self.map_shape = (*((side - 5) // 2 - 1 for side in (self.rows, self.columns)), channels[2])
        self.size = math.prod(self.map_shape)

    def forward(self, frames: Tensor) -> Tensor:
        if frames.is_cpu and len(frames) > CPU_FRAMES_AT_ONCE:
            return torch.cat([self(some) for some in frames.split(CPU_FRAMES_AT_ONCE)])
        frames = frames[:, : self.rows * self.PATCH, : self.columns * self.PATCH]
        # Four bytes move as fast as one. The copy aligns them.
        words = frames.clone(memory_format=torch.contiguous_format).flatten(2).view(torch.int32)
        patches = words.view(len(frames), self.rows, self.PATCH, self.columns, -1).transpose(2, 3).contiguous()
        return convolve(self.layers, as_floats(patches.flatten(3).view(frames.dtype)).div_(self.scale))


class OneHot(nn.Module):
    """Categories [..., C] to indicators [..., sum of the counts]."""

    offsets: Tensor

    def __init__(self, part: Part) -> None:
        super().__init__()
        *offsets, self.size = accumulate(map(int, part.scale), initial=0)
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)

    def forward(self, categories: Tensor) -> Tensor:
        indicators = torch.zeros(*categories.shape[:-1], self.size, device=categories.device)
        return indicators.scatter_(-1, categories + self.offsets, 1.0)


class Symbols(nn.Embedding):
    """Categories [..., C] to learned vectors, where there are too many for indicators."""

    offsets: Tensor

    def __init__(self, part: Part) -> None:
        *offsets, count = accumulate(map(int, part.scale), initial=0)
        super().__init__(count, SYMBOL_WIDTH)
        self.size = SYMBOL_WIDTH * len(offsets)
        self.register_buffer("offsets", torch.tensor(offsets), persistent=False)

    def forward(self, categories: Tensor) -> Tensor:
        return super().forward(categories + self.offsets).flatten(-2)


class GridEncoder(nn.Module):
    """Two small convolutions over the features of each cell."""

    def __init__(self, part: Part, channels: Sequence[int]) -> None:
        super().__init__()
        has_many = max(part.scale) > FEW_CATEGORIES
        self.cells = SymmetricLog(part) if part.kind == "planes" else Symbols(part) if has_many else OneHot(part)
        self.layers = nn.Sequential(
            nn.Conv2d(self.cells.size, channels[0], 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels[0], channels[1], 2),
            nn.ReLU(inplace=True),
        )
        self.size = channels[1] * (part.shape[0] - 2) * (part.shape[1] - 2)

    def forward(self, cells: Tensor) -> Tensor:
        return convolve(self.layers, self.cells(cells))


class SymmetricLog(nn.Module):
    """Divides by the bounds where there are any, and tames whatever is still large."""

    scale: Tensor

    def __init__(self, part: Part) -> None:
        super().__init__()
        self.size = len(part.scale)
        self.register_buffer("scale", torch.tensor(part.scale), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return torch.copysign(torch.log1p((values / self.scale).abs()), values)


class FourierFeatures(SymmetricLog):
    """Adds sine waves in random directions. Without them, a network is slow to tell nearby places apart."""

    directions: Tensor
    phases: Tensor

    def __init__(self, part: Part, count: int) -> None:
        super().__init__(part)
        generator = torch.Generator().manual_seed(0)  # the same on every rank
        frequencies = HIGHEST_FREQUENCY ** torch.linspace(0, 1, count) / self.size**0.5
        self.register_buffer("directions", frequencies * torch.randn(self.size, count, generator=generator))
        self.register_buffer("phases", math.tau * torch.rand(count, generator=generator))
        self.size += count

    def forward(self, values: Tensor) -> Tensor:
        values = super().forward(values)
        angles = (values.unsqueeze(-1) * self.directions).sum(-2) + self.phases  # autocast would round a matmul
        return torch.cat([values, FOURIER_AMPLITUDE * angles.sin()], dim=-1)


class FlatEncoder(nn.Sequential):
    def __init__(self, features: OneHot | SymmetricLog, size: int) -> None:
        super().__init__(features, nn.Linear(features.size, size), nn.ReLU(inplace=True))
        self.size = size
