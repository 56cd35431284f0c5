"""Averages over the steps of a batch that are real transitions."""

import torch
from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor, dim: int | tuple[int, ...] | None = None) -> Tensor:
    """The mean where `mask`, of the same shape, is set; 0 if it is set nowhere."""
    return (values * mask).sum(dim) / mask.sum(dim).clamp(min=1)


def step_means(per_step: dict[str, Tensor], valid: Tensor) -> dict[str, Tensor]:
    """The mean of each [B, T] where `valid`."""
    means = masked_mean(torch.stack(list(per_step.values()), -1), valid.unsqueeze(-1), dim=(0, 1))
    return dict(zip(per_step, means, strict=True))
