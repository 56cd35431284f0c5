"""Self-supervised network distillation (Pechac et al., 2023): RND whose target learns to tell states apart."""

import torch
from torch import Tensor

from ..functional.masking import masked_mean
from .lifelong import Dimensions
from .rnd import Rnd

COVARIANCE_WEIGHT = 1 / 25  # VICReg's ratio to its other two terms


class Snd(Rnd):
    """The target trains by VICReg: neighbouring states alike, every feature in use, and no two the same."""

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__(dimensions)
        self.target.requires_grad_(True)

    def target_loss(self, target: Tensor, valid: Tensor) -> Tensor:
        invariance = masked_mean(target.diff(dim=1).square().mean(-1), valid)
        deviations = (target - target.mean((0, 1))).flatten(0, 1)
        with torch.autocast(target.device.type, enabled=False):
            covariance = deviations.t() @ deviations / (len(deviations) - 1)
        variances = covariance.diagonal()
        shortfall = (1 - (variances + 1e-4).sqrt()).relu().mean()
        redundancy = (covariance.square().sum() - variances.square().sum()) / len(variances)
        return invariance + shortfall + COVARIANCE_WEIGHT * redundancy
