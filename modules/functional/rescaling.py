"""Value rescaling (Pohlen et al., 2018): one network for returns of any size."""

import torch
from torch import Tensor

EPS = 1e-3


def h(value: Tensor) -> Tensor:
    # sign(z) * (sqrt(|z| + 1) - 1), without the subtraction that loses small values
    return value / (torch.sqrt(value.abs() + 1) + 1) + EPS * value


def h_tangent(value: Tensor, *, at: Tensor) -> Tensor:
    """h's tangent line at `at`. It is linear, so averaging it over random returns does not bias their mean."""
    return h(at) + (value - at) * (0.5 * (at.abs() + 1).rsqrt() + EPS)


def h_inverse(value: Tensor) -> Tensor:
    # sqrt(|z| + 1) - 1 solves a quadratic; this form of its root keeps its digits in float32
    linear = 1 + 2 * EPS
    root = 2 * value / (linear + torch.sqrt(linear**2 + 4 * EPS * value.abs()))
    return root * (root.abs() + 2)
