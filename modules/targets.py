"""Agent57's split targets: each head learns its own reward, under the one policy of their mix."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..datamodules.errors import require, require_within
from .family import PolicyFamily
from .functional.mixing import greedy, mix
from .functional.rescaling import h, h_inverse
from .functional.retrace import off_policy_returns, retrace_traces, select, soft_watkins_traces


@dataclass(frozen=True)
class Backup:
    """How the targets of the Q heads are formed.

    Args:
        rescale: Learn h(return) instead of the return, so that large rewards need no clipping.
        mix: Join the two heads as they are (`identity`), or as the returns they stand for (`transformed`).
        trace: Where a multi-step return is cut: by `retrace`'s ratio, by `soft_watkins` only at an
            action that is clearly worse than the best, or by `peng` never.
        trace_decay: Lambda.
        trace_tolerance: How far below the best value, as a share of it, `soft_watkins` lets an action be.
        advantage_learning: The share of an action's gap to the best that is taken off its target. Gaps grow
            by 1 / (1 - this), out of reach of the network's errors, and the best action stays the best.
    """

    rescale: bool = True
    mix: Literal["identity", "transformed"] = "identity"
    trace: Literal["retrace", "soft_watkins", "peng"] = "soft_watkins"
    trace_decay: float = 0.95
    trace_tolerance: float = 0.1
    advantage_learning: float = 0.7

    def __post_init__(self) -> None:
        require_within(0, 1, trace_decay=self.trace_decay)
        require_within(0, trace_tolerance=self.trace_tolerance)
        require_within(0, 0.99, advantage_learning=self.advantage_learning)
        require(self.rescale or self.mix == "identity", "the transformed mix undoes rescaling, so it needs rescale")


class Transitions(NamedTuple):
    action: Tensor  # [B, T]
    action_prob: Tensor  # [B, T]
    reward: Tensor  # [B, T, 2] extrinsic, then intrinsic
    terminal: Tensor  # [B, T]
    valid: Tensor  # [B, T] false from an episode's last state to the next one's first


class SplitTargets(nn.Module):
    betas: Tensor
    gammas: Tensor

    def __init__(self, family: PolicyFamily, backup: Backup) -> None:
        super().__init__()
        self.backup = backup
        self.register_buffer("betas", family.betas(), persistent=False)
        self.register_buffer("gammas", family.gammas(), persistent=False)

    def mixed(self, q: Tensor) -> Tensor:
        """What each arm is greedy in: [B, T, 2, arms, A] to [B, T, arms, A]."""
        extrinsic, intrinsic = q.unbind(2)
        transformed = self.backup.mix == "transformed"
        return mix(extrinsic=extrinsic, intrinsic=intrinsic, beta=self.betas[:, None], transformed=transformed)

    def forward(self, *, q_online: Tensor, q_target: Tensor, steps: Transitions) -> Tensor:
        """Targets [B, T, 2, arms], from both networks' values [B, T + 1, 2, arms, A]."""
        mixed = self.mixed(q_online[:, 1:])
        q = h_inverse(q_target) if self.backup.rescale else q_target
        returns = self.returns(greedy(mixed), mixed=mixed, q=q[:, 1:], steps=steps)
        if self.backup.advantage_learning:
            best = (greedy(self.mixed(q_target[:, :-1])).unsqueeze(2) * q[:, :-1]).sum(-1)
            returns = returns - self.backup.advantage_learning * (best - select(q[:, :-1], steps.action))
        return h(returns) if self.backup.rescale else returns

    def returns(self, policy: Tensor, *, mixed: Tensor, q: Tensor, steps: Transitions) -> Tensor:
        """Those of any `policy` [B, T, arms, A], from unscaled values `q` of the states reached."""
        next_action = steps.action[:, 1:]
        v = (policy.unsqueeze(2) * q).sum(-1)
        # Only Retrace credits the action's gap to the best. Uncut, that would add noise up into overestimation.
        baseline = v[:, :-1]
        if self.backup.trace == "retrace":
            target_prob = select(policy[:, :-1], next_action)
            trace = retrace_traces(target_prob=target_prob, behaviour_prob=steps.action_prob[:, 1:, None])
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
