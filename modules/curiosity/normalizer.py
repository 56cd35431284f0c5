"""From a model's raw uncertainty to a reward of steady scale."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ...datamodules.errors import require_within
from ..functional.masking import masked_mean


@dataclass(frozen=True)
class Normalization:
    """How the lifelong uncertainty becomes reward.

    Args:
        decay: Of the moving averages, for each update.
        standardize: Subtract the moving mean before dividing by the moving deviation.
        threshold: Reward prioritisation: pay only for what exceeds the mean of this `batch`, or the
            `ema` of such means. `none` pays for all of it.
    """

    decay: float = 0.9
    standardize: bool = False
    threshold: Literal["ema", "batch", "none"] = "ema"

    def __post_init__(self) -> None:
        require_within(0, 0.999999, decay=self.decay)


class RewardNormalizer(nn.Module):
    """Applying it changes nothing: only the reward-statistics callback calls `update`."""

    mean: Tensor
    mean_square: Tensor
    threshold: Tensor
    weight: Tensor  # that of all batches so far, which corrects the averages' bias

    def __init__(self, settings: Normalization) -> None:
        super().__init__()
        self.settings = settings
        for name in ("mean", "mean_square", "threshold", "weight"):
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))

    @staticmethod
    def moments(uncertainty: Tensor, valid: Tensor) -> Tensor:
        """Count, sum and sum of squares: these add up over ranks."""
        values = uncertainty.double() * valid
        return torch.stack([valid.sum().double(), values.sum(), values.square().sum()])

    def update(self, moments: Tensor) -> None:
        count, total, total_square = moments
        step = (1 - self.settings.decay) * (count > 0).double()
        self.weight += step * (1 - self.weight)
        rate = step / self.weight.clamp(min=1e-30)
        batch_mean = total / count.clamp(min=1)
        self.mean.lerp_(batch_mean, rate)
        self.mean_square.lerp_(total_square / count.clamp(min=1), rate)
        self.threshold.lerp_(self._scaled(batch_mean), rate)

    def forward(self, uncertainty: Tensor, valid: Tensor) -> Tensor:
        """The reward [B, T]; 0 until there are statistics."""
        reward = self._scaled(uncertainty)
        if self.settings.threshold != "none":
            threshold = self.threshold if self.settings.threshold == "ema" else masked_mean(reward, valid)
            reward = (reward - threshold).clamp(min=0)
        return reward * (self.weight > 0)

    def _scaled(self, uncertainty: Tensor) -> Tensor:
        deviation = ((self.mean_square - self.mean.square()).clamp(min=0) + 1e-8).sqrt()
        return (uncertainty - self.mean if self.settings.standardize else uncertainty) / deviation
