"""One policy from two value functions (Agent57, appendix B)."""

from torch import Tensor

from .rescaling import h, h_inverse


def mix(*, extrinsic: Tensor, intrinsic: Tensor, beta: Tensor, transformed: bool) -> Tensor:
    if transformed:
        return h(h_inverse(extrinsic) + beta * h_inverse(intrinsic))
    return extrinsic + beta * intrinsic


def greedy(values: Tensor) -> Tensor:
    """Action probabilities [..., A], shared equally among the best."""
    is_best = (values == values.amax(-1, keepdim=True)).to(values.dtype)
    return is_best / is_best.sum(-1, keepdim=True)
