"""Averages over the steps of a batch that are real transitions."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor, dim: int | tuple[int, ...] | None = None) -> Tensor:
    """The mean where `mask`, of the same shape, is set; 0 if it is set nowhere."""
    return (values * mask).sum(dim) / mask.sum(dim).clamp(min=1)
