"""From rows of observation bytes to embeddings, with one encoder for each part of the observation."""

import math
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from ...datamodules.spec import Part
from .sizes import NetworkSizes

CPU_FRAMES_AT_ONCE = 128  # their feature maps stay in cache
MAX_COORDINATES = 32  # a longer vector has detail enough without waves
HIGHEST_FREQUENCY, WAVE_AMPLITUDE = 30.0, 0.3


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
        self.size = channels[2] * math.prod((side - 5) // 2 - 1 for side in (self.rows, self.columns))

    def forward(self, frames: Tensor) -> Tensor:
        if frames.is_cpu and len(frames) > CPU_FRAMES_AT_ONCE:
            return torch.cat([self(some) for some in frames.split(CPU_FRAMES_AT_ONCE)])
        frames = frames[:, : self.rows * self.PATCH, : self.columns * self.PATCH]
        patches = frames.reshape(len(frames), self.rows, self.PATCH, self.columns, -1).transpose(2, 3)
        return _convolve(self.layers, patches.flatten(3) / self.scale)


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


class GridEncoder(nn.Module):
    """Two small convolutions over one-hot cells."""

    def __init__(self, part: Part, channels: Sequence[int]) -> None:
        super().__init__()
        self.one_hot = OneHot(part)
        self.layers = nn.Sequential(
            nn.Conv2d(self.one_hot.size, channels[0], 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels[0], channels[1], 2),
            nn.ReLU(inplace=True),
        )
        self.size = channels[1] * (part.shape[0] - 2) * (part.shape[1] - 2)

    def forward(self, cells: Tensor) -> Tensor:
        return _convolve(self.layers, self.one_hot(cells))


class SymmetricLog(nn.Module):
    """Divides by the bounds where there are any, and tames whatever is still large."""

    scale: Tensor

    def __init__(self, part: Part) -> None:
        super().__init__()
        self.size = len(part.scale)
        self.register_buffer("scale", torch.tensor(part.scale), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        return torch.copysign(torch.log1p((values / self.scale).abs()), values)


class Coordinates(SymmetricLog):
    """Adds sine waves in random directions. Without them, a network is slow to tell nearby places apart."""

    directions: Tensor
    phases: Tensor

    def __init__(self, part: Part, waves: int) -> None:
        super().__init__(part)
        generator = torch.Generator().manual_seed(0)  # the same on every rank
        frequencies = HIGHEST_FREQUENCY ** torch.linspace(0, 1, waves) / self.size**0.5
        self.register_buffer("directions", frequencies * torch.randn(self.size, waves, generator=generator))
        self.register_buffer("phases", math.tau * torch.rand(waves, generator=generator))
        self.size += waves

    def forward(self, values: Tensor) -> Tensor:
        values = super().forward(values)
        angles = (values.unsqueeze(-1) * self.directions).sum(-2) + self.phases  # autocast would round a product
        return torch.cat([values, WAVE_AMPLITUDE * angles.sin()], dim=-1)


class FlatEncoder(nn.Sequential):
    def __init__(self, features: OneHot | SymmetricLog, size: int) -> None:
        super().__init__(features, nn.Linear(features.size, size), nn.ReLU(inplace=True))
        self.size = size


class Encoder(nn.Module):
    def __init__(self, parts: Sequence[Part], sizes: NetworkSizes) -> None:
        super().__init__()
        self.parts = parts
        encoders = [_encoder_for(part, sizes) for part in parts]
        self.encoders = nn.ModuleList(encoders)
        features = sum(each.size for each in encoders)
        self.join = nn.Sequential(nn.Linear(features, sizes.embedding), nn.LayerNorm(sizes.embedding))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # torch's default shrinks the signal in each layer, until the biases drown it.
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
                assert layer.bias is not None
                nn.init.zeros_(layer.bias)
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)

    def forward(self, observation: Tensor) -> Tensor:
        """[B, T, bytes] to [B, T, E]."""
        pieces = observation.flatten(0, 1).split([part.num_bytes for part in self.parts], dim=1)
        features = [
            encoder(_decode(piece, part))
            for encoder, piece, part in zip(self.encoders, pieces, self.parts, strict=True)
        ]
        embedding: Tensor = self.join(features[0] if len(features) == 1 else torch.cat(features, dim=1))
        return embedding.view(*observation.shape[:2], -1)


def _encoder_for(part: Part, sizes: NetworkSizes) -> PixelEncoder | GridEncoder | FlatEncoder:
    if part.kind == "pixels":
        return PixelEncoder(part, sizes.channels)
    if part.kind == "grid":
        return GridEncoder(part, sizes.channels)
    features = OneHot(part) if part.kind == "categories" else SymmetricLog(part)
    if part.kind == "vector" and features.size <= MAX_COORDINATES and sizes.waves:
        features = Coordinates(part, sizes.waves)
    return FlatEncoder(features, min(sizes.hidden, 32 * features.size))


def _decode(piece: Tensor, part: Part) -> Tensor:
    if part.dtype != "uint8":  # wider types need their own, aligned memory
        piece = piece.flatten().clone().view(getattr(torch, part.dtype))
    return piece.reshape(-1, *part.shape)


def _convolve(layers: nn.Module, images: Tensor) -> Tensor:
    """[N, height, width, channels] to [N, features]. Channels stay last in memory, so nothing is copied."""
    features: Tensor = layers(images.permute(0, 3, 1, 2))
    return features.permute(0, 2, 3, 1).flatten(1)
