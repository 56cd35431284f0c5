"""From rows of observation bytes to embeddings, with one encoder for each part of the observation."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from ...datamodules.spec import Part
from .part_encoders import FlatEncoder, FourierFeatures, GridEncoder, OneHot, PixelEncoder, SymmetricLog
from .sizes import NetworkSizes

MAX_FOURIER_INPUTS = 32  # a longer vector has detail enough without them


class EncoderInputs(NamedTuple):
    parts: Sequence[Part]
    sizes: NetworkSizes


class Encoder(nn.Module):
    """Convolutions for pixels, planes and grids, and one hidden layer for the rest."""

    def __init__(self, inputs: EncoderInputs) -> None:
        super().__init__()
        self.parts, sizes = inputs
        self.encoders = nn.ModuleList(self.encoder_for(part, sizes) for part in self.parts)
        features = sum(cast(int, each.size) for each in self.encoders)
        self.feature_shape: tuple[int, ...] = (features,)
        if len(self.parts) == 1:
            self.feature_shape = getattr(self.encoders[0], "map_shape", self.feature_shape)
        self.join = nn.Sequential(nn.Linear(features, sizes.embedding), nn.LayerNorm(sizes.embedding))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                # torch's default shrinks the signal in each layer, until the biases drown it.
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)

    def encoder_for(self, part: Part, sizes: NetworkSizes) -> nn.Module:
        """A module from the part's values [N, *part.shape] to [N, size], with an attribute `size`."""
        if part.kind == "pixels":
            return PixelEncoder(part, sizes.channels)
        if part.kind in ("grid", "planes"):
            return GridEncoder(part, sizes.channels)
        features = OneHot(part) if part.kind == "categories" else SymmetricLog(part)
        if part.kind == "vector" and features.size <= MAX_FOURIER_INPUTS and sizes.fourier_features:
            features = FourierFeatures(part, sizes.fourier_features)
        return FlatEncoder(features, min(sizes.hidden, 32 * features.size))

    def forward(self, observation: Tensor) -> Tensor:
        """[B, T, bytes] to [B, T, E]."""
        return self.embed(self.decode(observation)).view(*observation.shape[:2], -1)

    def decode(self, observation: Tensor) -> list[Tensor]:
        """[B, T, bytes] to the values [B * T, ...] of each part."""
        pieces = observation.flatten(0, 1).split([part.num_bytes for part in self.parts], dim=1)
        return list(map(_decode, pieces, self.parts, strict=True))

    def features(self, values: Sequence[Tensor]) -> Tensor:
        features = [encoder(value) for encoder, value in zip(self.encoders, values, strict=True)]
        return features[0] if len(features) == 1 else torch.cat(features, dim=1)

    def embed(self, values: Sequence[Tensor]) -> Tensor:
        embedding: Tensor = self.join(self.features(values))
        return embedding


def _decode(piece: Tensor, part: Part) -> Tensor:
    if part.dtype != "uint8":  # wider types need their own, aligned memory
        piece = piece.flatten().clone().view(getattr(torch, part.dtype))
    return piece.reshape(-1, *part.shape)
