"""The two rewards that the heads learn from, and their running statistics.

    r_e      = reward * boost_rewards_to / largest
    lifelong = max(uncertainty / sigma - mu, 0)
    r_i      = intrinsic_scale * episodic * (trust * (reward_floor + min(lifelong, 4)) + bonus)

Without an episodic novelty, the floor and the cap go too. Without a lifelong one, the bracket is 1.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..datamodules.steps import COST_RATIO, Steps
from ..ranges import Positive, Range, Share, Weight, checked
from .curiosity import Surprise
from .functional.masking import masked_mean

MAX_LIFELONG = 4.0


@checked
@dataclass(frozen=True)
class Normalization:
    """How the lifelong uncertainty becomes reward."""

    decay: Annotated[float, Range(0, 0.999999)] = 0.9
    """The decay of the moving averages in each update."""
    standardize: bool = False
    """Subtract the moving mean before dividing by the moving deviation."""
    threshold: Literal["ema", "batch", "none"] = "ema"
    """Reward prioritisation: pay only above the mean of this `batch`, or above the `ema` of such means."""


@dataclass(frozen=True, kw_only=True)
class RewardSettings:
    normalization: Normalization = Normalization()
    reward_floor: Share = 0.15
    """The share of the episodic novelty that a step earns when the lifelong novelty is 0."""
    intrinsic_scale: Weight = 0.2
    """Multiplies the intrinsic reward."""
    boost_rewards_to: Positive | None = 100.0
    """Multiply all rewards so that the best sequence so far earns this much. With null they stay as they are."""
    scale_rewards: bool = True
    """If the best sequence earns more than `boost_rewards_to`, scale rewards down too."""


class Rewards(NamedTuple):
    extrinsic: Tensor
    intrinsic: Tensor
    lifelong: Tensor


def reward_size(reward: Tensor) -> Tensor:
    """The largest sum of a sequence's gains in `reward` [B, T], or `COST_RATIO` times that of its costs."""
    return torch.maximum(reward.clamp(min=0).sum(-1), -COST_RATIO * reward.clamp(max=0).sum(-1)).amax()


class Reward(nn.Module):
    """Applying it changes nothing: only the reward-statistics callback calls `update`."""

    mean: Tensor  # of the uncertainty
    mean_square: Tensor
    threshold: Tensor  # mu
    weight: Tensor  # of all batches so far, which corrects the averages' bias
    largest: Tensor  # of the sequences' `reward_size`
    embedding_mean: Tensor  # of the latest batch's targets, for steps that are judged outside a batch

    def __init__(self, settings: RewardSettings, *, has_episodic: bool, embedding_size: int) -> None:
        super().__init__()
        self.settings, self.has_episodic = settings, has_episodic
        for name in ("mean", "mean_square", "threshold", "weight"):
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))
        self.register_buffer("largest", torch.zeros(()))
        self.register_buffer("embedding_mean", torch.zeros(embedding_size))

    def forward(self, next_steps: Steps[Tensor], surprise: Surprise | None) -> Rewards:
        """[B, T] each, for the transitions into `next_steps`."""
        settings, valid = self.settings, ~next_steps.first
        extrinsic = reward = next_steps.reward * valid
        if boost := settings.boost_rewards_to:
            largest = self.largest.maximum(reward_size(reward)).clamp(min=torch.finfo(reward.dtype).tiny)
            extrinsic = reward / largest.clamp(max=torch.inf if settings.scale_rewards else boost) * boost

        if surprise is None:
            lifelong, novelty = torch.zeros_like(reward), next_steps.novelty * self.has_episodic
        else:
            lifelong = self.lifelong(surprise.uncertainty, valid)
            if self.has_episodic:
                factor = settings.reward_floor + lifelong.clamp(0, MAX_LIFELONG)
                novelty = next_steps.novelty * (surprise.trust * factor + surprise.bonus)
            else:
                novelty = surprise.trust * lifelong + surprise.bonus
        # An episode's final frame is often a repeat or a blank, and ending must never pay for itself.
        intrinsic = settings.intrinsic_scale * novelty * (valid & ~next_steps.terminal)
        return Rewards(extrinsic, intrinsic, lifelong)

    def lifelong(self, uncertainty: Tensor, valid: Tensor) -> Tensor:
        """0 until there are statistics."""
        novelty, threshold = self._normalized(uncertainty), self.settings.normalization.threshold
        if threshold != "none":
            novelty = (novelty - (self.threshold if threshold == "ema" else masked_mean(novelty, valid))).clamp(min=0)
        return novelty * (self.weight > 0)

    @staticmethod
    def statistics(reward: Tensor, uncertainty: Tensor, valid: Tensor, embedding_mean: Tensor) -> Tensor:
        """All that `update` needs of a batch, in one row, so that the ranks exchange it at once."""
        values = uncertainty.double() * valid
        sums = torch.stack([reward_size(reward * valid), valid.sum(), values.sum(), values.square().sum()])
        return torch.cat([sums, embedding_mean])

    def update(self, statistics: Tensor) -> None:
        """From each rank's row of `statistics`."""
        self.largest.clamp_(min=statistics[:, 0].amax().float())
        self.embedding_mean.copy_(statistics[:, 4:].mean(0))
        count, total, total_square = statistics[:, 1:4].sum(0)
        step = (1 - self.settings.normalization.decay) * (count > 0).double()
        self.weight += step * (1 - self.weight)
        rate, batch_mean = step / self.weight.clamp(min=1e-30), total / count.clamp(min=1)
        self.mean.lerp_(batch_mean, rate)
        self.mean_square.lerp_(total_square / count.clamp(min=1), rate)
        self.threshold.lerp_(self._normalized(batch_mean), rate)

    def _normalized(self, uncertainty: Tensor) -> Tensor:
        sigma = ((self.mean_square - self.mean.square()).clamp(min=0) + 1e-8).sqrt()
        return (uncertainty - self.mean if self.settings.normalization.standardize else uncertainty) / sigma
