"""Multi-step returns from off-policy data (Munos et al., 2016)."""

import torch
from torch import Tensor


def select(values: Tensor, action: Tensor) -> Tensor:
    """From `values` [B, T, ..., A], the entries of `action` [B, T]."""
    index = action.view(*action.shape, *[1] * (values.ndim - 2)).expand(*values.shape[:-1], 1)
    return values.gather(-1, index).squeeze(-1)


def soft_watkins_traces(*, q_taken: Tensor, q_best: Tensor, tolerance: float) -> Tensor:
    """MEME's trace: it runs on through any action that is nearly as good as the best."""
    return (q_taken >= q_best - tolerance * q_best.abs()).to(q_taken.dtype)


def off_policy_returns(*, baseline_t: Tensor, v_t: Tensor, c_t: Tensor, r_t: Tensor, discount_t: Tensor) -> Tensor:
    """G_{t-1} = r_t + discount_t * (v_t + c_t * (G_t - baseline_t)), and r + discount * v at the last step.

    Args:
        baseline_t: [B, T - 1, ...] for Retrace, the value of the action taken in the state reached.
        v_t: [B, T, ...] value of the state that each transition reaches, under the target policy.
        c_t: [B, T - 1, ...] trace coefficient of that action, lambda included.
        r_t: [B, T, ...] reward of each transition.
        discount_t: [B, T, ...] its discount, 0 into a terminal state.
    """
    one_step = r_t + discount_t * v_t
    carry = discount_t[:, :-1] * c_t
    base = one_step[:, :-1] - carry * baseline_t
    returns = [one_step[:, -1]]
    for base_now, carry_now in zip(base.unbind(1)[::-1], carry.unbind(1)[::-1], strict=True):
        returns.append(torch.addcmul(base_now, carry_now, returns[-1]))
    return torch.stack(returns[::-1], dim=1)
