"""Pixels in units of their own deviation, so that a random network sees the sprites and not the background."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...datamodules.spec import Part

CLIP = 5.0
LEAST_RATE = 1e-3


class Whitening(nn.Module):
    """Passes any part but pixels as it is."""

    moments: Tensor  # the mean and the mean square of each pixel
    count: Tensor

    def __init__(self, part: Part) -> None:
        super().__init__()
        self.is_needed = part.kind == "pixels"
        self.scale = part.scale[0]
        if self.is_needed:
            self.register_buffer("moments", torch.stack([torch.zeros(part.shape), torch.ones(part.shape)]))
            self.register_buffer("count", torch.zeros(()))

    def forward(self, frames: Tensor) -> Tensor:
        """The result is in the part's own scale, which the encoder divides by."""
        if not self.is_needed:
            return frames
        mean, mean_square = self.moments
        gain = ((mean_square - mean.square()).clamp(min=0) + 1e-4).rsqrt()
        return torch.sub(frames, self.scale * mean).mul_(gain).clamp_(-CLIP * self.scale, CLIP * self.scale)

    def update(self, frames: Tensor, mean_over_ranks: Callable[[Tensor], Tensor]) -> None:
        if self.is_needed:
            shares = frames / self.scale
            self.count += 1
            latest = mean_over_ranks(torch.stack([shares.mean(0), shares.square().mean(0)]))
            self.moments.lerp_(latest, self.count.reciprocal().clamp(min=LEAST_RATE))
