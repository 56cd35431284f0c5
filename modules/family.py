"""The family of policies: from an arm that only exploits to one that mostly explores."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from torch import Tensor

from ..errors import require
from ..ranges import Count, Positive, Range, Weight, checked

AGENT57_FAR_SIGHTED_ARMS = 8
Discount = Annotated[float, Range(0, 0.99999)]


@checked
@dataclass(frozen=True)
class PolicyFamily:
    """The arms: each weighs curiosity by its own beta, and has its own discount."""

    size: Count = 6
    """The number of arms. The first has beta 0, unless it is the only one."""
    max_beta: Positive = 10.0
    """The last arm's beta."""
    beta_spacing: Literal["geometric", "sigmoid"] = "geometric"
    """The betas rise in equal ratios from a tenth of `max_beta`, or along Agent57's sigmoid."""
    discounts: list[Discount] = field(default_factory=lambda: [0.99, 0.95])
    """One for all arms; two for NGU's schedule, from the first arm to the last; or three for Agent57's."""
    intrinsic_discount: Discount | None = 0.95
    """The discount of all intrinsic values. With null they share their arm's, as in Agent57."""
    prior_scale: Weight = 0.0
    """The size of a fixed random function that is added to each arm's Q_i, for optimism about untried actions."""

    def __post_init__(self) -> None:
        require(1 <= len(self.discounts) <= 3, "discounts must hold one, two or three numbers")
        require(
            len(self.discounts) < 3 or self.size > AGENT57_FAR_SIGHTED_ARMS,
            f"three discounts need a family of more than {AGENT57_FAR_SIGHTED_ARMS} arms",
        )

    def betas(self) -> Tensor:
        """[arms]"""
        if self.beta_spacing == "sigmoid":
            shares = _sigmoid_ramp(torch.arange(self.size), max(self.size - 2, 1))
        else:
            shares = 0.1 ** (torch.arange(self.size - 1, -1, -1) / max(self.size - 2, 1))
        shares[0], shares[-1] = 0.0, 1.0
        return self.max_beta * shares

    def gammas(self) -> Tensor:
        """[2, arms]: the extrinsic discounts, then the intrinsic ones."""
        if len(self.discounts) == 3:
            longest, middle, shortest = self.discounts
            head = longest + (middle - longest) * _sigmoid_ramp(torch.arange(AGENT57_FAR_SIGHTED_ARMS), 6)
            head[0], head[-1] = longest, middle
            extrinsic = torch.cat([head, _log_linear(middle, shortest, self.size - len(head))])
        else:
            extrinsic = _log_linear(self.discounts[0], self.discounts[-1], self.size)
        if self.intrinsic_discount is None:
            return torch.stack([extrinsic, extrinsic])
        return torch.stack([extrinsic, torch.full_like(extrinsic, self.intrinsic_discount)])


def _sigmoid_ramp(arm: Tensor, span: int) -> Tensor:
    return torch.sigmoid(10 * (2 * arm - span) / span)


def _log_linear(first: float, last: float, count: int) -> Tensor:
    """Discounts whose log(1 - gamma) is evenly spaced."""
    return 1 - (1 - first) * ((1 - last) / (1 - first)) ** torch.linspace(0, 1, count)
