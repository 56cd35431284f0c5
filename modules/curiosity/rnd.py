"""Random network distillation (Burda et al., 2018): the error in predicting a random network's features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...datamodules.spec import Part
from ..functional.masking import masked_mean
from ..networks.layers import perceptron
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

CLIP, LEAST_RATE = 5.0, 1e-3


class Rnd(LifelongNovelty):
    """Trains one encoder to match another, which stays as it was drawn."""

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__()
        self.target = dimensions.new_encoder().requires_grad_(False)
        self.predictor = dimensions.new_encoder()
        self.head = perceptron(dimensions.embedding, dimensions.embedding, dimensions.embedding)
        self.whitenings = nn.ModuleList(Whitening(part) for part in self.target.parts)

    def forward(self, rollout: Rollout) -> Surprise:
        values = self.target.decode(rollout.observation)
        values = [whiten(value) for whiten, value in zip(self.whitenings, values, strict=True)]
        shape = rollout.observation.shape[:2]
        target = self.target.embed(values).float().unflatten(0, shape)
        guess = self.head(self.predictor.embed(values)).unflatten(0, shape)
        errors = (guess - target.detach()).square().mean(-1)[:, 1:]
        return Surprise(masked_mean(errors, rollout.valid) + self.target_loss(target, rollout.valid), errors.detach())

    def target_loss(self, target: Tensor, valid: Tensor) -> Tensor:
        return target.new_zeros(())

    def update(self, observation: Tensor, mean_over_ranks: Callable[[Tensor], Tensor]) -> None:
        # One frame of each window is sample enough: its neighbours are much the same.
        for whitening, value in zip(self.whitenings, self.target.decode(observation[:, -1:]), strict=True):
            assert isinstance(whitening, Whitening)
            whitening.update(value, mean_over_ranks)


class Whitening(nn.Module):
    """Pixels in units of their own deviation, so that a random network sees the sprites. Other parts pass."""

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
