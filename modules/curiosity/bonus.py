"""From the two novelties to the intrinsic reward."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...datamodules.batch import Batch
from ..functional.masking import masked_mean
from ..functional.novelty import join_factors


@dataclass(frozen=True)
class Bonus:
    """`Agent` describes the settings."""

    uses_episodic: bool
    familiar_share: float
    scale: float
    win_bonus: float
    discount: float  # of the most curious arm's intrinsic values

    def __call__(self, arrivals: Batch, *, lifelong: Tensor | None, trust: Tensor | float) -> Tensor:
        """[B, T] for the transitions into `arrivals`."""
        episodic, valid = arrivals.novelty if self.uses_episodic else None, ~arrivals.first
        novelty = join_factors(episodic=episodic, lifelong=lifelong, floor=self.familiar_share)
        if novelty is None:
            return torch.zeros_like(arrivals.reward)
        # An episode's final frame is often a repeat or a blank, and ending must never pay for itself.
        bonus = self.scale * trust * novelty * (valid & ~arrivals.terminal)
        if self.win_bonus:
            usual_worth = masked_mean(bonus, valid) / (1 - self.discount)
            bonus = bonus + self.win_bonus * usual_worth * (valid & arrivals.terminal & (arrivals.reward > 0))
        return bonus
