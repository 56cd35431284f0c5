"""Agent57's split targets: each head learns its own reward, under the one policy of their mix."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..errors import require
from ..ranges import Range, Share, Weight, checked
from .family import PolicyFamily
from .functional.mixing import greedy, mix
from .functional.rescaling import h, h_inverse, h_tangent
from .functional.retrace import off_policy_returns, select, soft_watkins_traces


@checked
@dataclass(frozen=True)
class Backup:
    """How the targets of the Q heads are formed."""

    rescale: bool = True
    """Learn h(return) instead of the return, so that large rewards need no clipping."""
    unbiased: bool = True
    """Rescale by h's tangent at the present estimate. h itself would prefer a sure return to a larger, risky one."""
    mix: Literal["identity", "transformed"] = "identity"
    """Add the two heads as they are (`identity`), or as the returns that they stand for (`transformed`)."""
    trace: Literal["retrace", "soft_watkins", "peng"] = "peng"
    """A multi-step return is cut at any action but the best, only at a clearly worse one, or never."""
    trace_decay: Share = 0.7
    """The lambda of the multi-step returns."""
    trace_tolerance: Weight = 0.1
    """How far below the best value, as a share of it, `soft_watkins` lets an action be."""
    advantage_learning: Annotated[float, Range(0, 0.99)] = 0.7
    """The share of an action's gap to the best that is taken off its target. Gaps grow by 1 / (1 - this)."""

    def __post_init__(self) -> None:
        require(self.rescale or self.mix == "identity", "the transformed mix undoes rescaling, so it needs rescale")


class Transitions(NamedTuple):
    action: Tensor  # [B, T]
    reward: Tensor  # [B, T, 2] extrinsic, then intrinsic
    terminal: Tensor  # [B, T]
    valid: Tensor  # [B, T] false from an episode's last state to the next one's first
    legal: Tensor | None = None  # [B, T + 1, A] in each state, where the environment has an action mask


class SplitTargets(nn.Module):
    betas: Tensor
    gammas: Tensor

    def __init__(self, family: PolicyFamily, backup: Backup) -> None:
        super().__init__()
        self.backup = backup
        self.register_buffer("betas", family.betas(), persistent=False)
        self.register_buffer("gammas", family.gammas(), persistent=False)

    def mixed(self, q: Tensor, legal: Tensor | None = None) -> Tensor:
        """What each arm is greedy in: [B, T, 2, arms, A] to [B, T, arms, A], and -inf unless `legal`."""
        extrinsic, intrinsic = q.unbind(2)
        transformed = self.backup.mix == "transformed"
        values = mix(extrinsic=extrinsic, intrinsic=intrinsic, beta=self.betas[:, None], transformed=transformed)
        if legal is None:
            return values
        return values.masked_fill((~legal & legal.any(-1, keepdim=True)).unsqueeze(2), -torch.inf)  # padding has none

    def forward(self, *, q_online: Tensor, q_target: Tensor, steps: Transitions) -> Tensor:
        """Targets [B, T, 2, arms], from both networks' values [B, T + 1, 2, arms, A]."""
        mixed = self.mixed(q_online, steps.legal)[:, 1:]
        q = h_inverse(q_target) if self.backup.rescale else q_target
        returns = self.returns(greedy(mixed), mixed=mixed, q=q[:, 1:], steps=steps)
        taken = select(q_target[:, :-1], steps.action)
        # The gap is widened in the units in which the heads are added. In any others, the best action could change.
        if self.backup.mix == "transformed":
            return self._rescaled(returns - self._gap_share(q, q_target, steps), estimate=taken)
        gap_share = self._gap_share(q_target, q_target, steps)
        return self._rescaled(returns, estimate=taken + gap_share) - gap_share

    def _rescaled(self, returns: Tensor, *, estimate: Tensor) -> Tensor:
        if not self.backup.rescale:
            return returns
        return h_tangent(returns, at=h_inverse(estimate)) if self.backup.unbiased else h(returns)

    def _gap_share(self, q: Tensor, q_target: Tensor, steps: Transitions) -> Tensor | float:
        """Advantage learning's share of the gap in `q` between the target network's best action and the one taken."""
        if not self.backup.advantage_learning:
            return 0.0
        best = (greedy(self.mixed(q_target, steps.legal)[:, :-1]).unsqueeze(2) * q[:, :-1]).sum(-1)
        return self.backup.advantage_learning * (best - select(q[:, :-1], steps.action))

    def returns(self, policy: Tensor, *, mixed: Tensor, q: Tensor, steps: Transitions) -> Tensor:
        """Those of the greedy `policy` [B, T, arms, A], from unscaled values `q` of the states reached."""
        next_action = steps.action[:, 1:]
        v = (policy.unsqueeze(2) * q).sum(-1)
        # Only Retrace credits the action's gap to the best. Uncut, that would add noise up into overestimation.
        baseline = v[:, :-1]
        if self.backup.trace == "retrace":
            trace = select(policy[:, :-1], next_action)  # min(1, pi / mu) is pi, where pi is 0 or 1
            baseline = select(q[:, :-1], next_action)
        elif self.backup.trace == "soft_watkins":
            q_taken, q_best = select(mixed[:, :-1], next_action), mixed[:, :-1].amax(-1)
            trace = soft_watkins_traces(q_taken=q_taken, q_best=q_best, tolerance=self.backup.trace_tolerance)
        else:
            trace = q.new_ones(())
        return off_policy_returns(
            baseline_t=baseline,
            v_t=v,
            c_t=(self.backup.trace_decay * trace * steps.valid[:, 1:, None]).unsqueeze(2),
            r_t=steps.reward.unsqueeze(-1),
            discount_t=torch.where(steps.terminal[:, :, None, None], 0.0, self.gammas),
        )
