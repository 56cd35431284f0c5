"""A GRU over sequences that may span episodes.

torch's own cannot reset its state inside a sequence, and a loop over its cell pays for the weight's
gradient at every step. Here only what is truly sequential stays in the loop, forwards and backwards.
"""

from typing import Any

import torch
from torch import Tensor, nn

from .layers import product_dtype


class Recurrence(nn.Module):
    """The hidden-to-hidden half of a GRU. The caller projects the inputs, for all steps at once."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(3 * size, size).uniform_(-(size**-0.5), size**-0.5))

    def forward(self, drive: Tensor, state: Tensor, first: Tensor) -> Tensor:
        """States [B, T, H], from projected inputs [B, T, 3H]. Where `first` [B, T], the state starts at 0."""
        drive = drive.transpose(0, 1).to(state.dtype)
        keep = (~first).to(state.dtype).t().unsqueeze(-1)
        weight = self.weight.to(product_dtype(drive.device, state.dtype))
        with torch.autocast(drive.device.type, enabled=False):
            if torch.is_grad_enabled():
                states: Tensor = _Scan.apply(drive, state, keep, weight)  # type: ignore[no-untyped-call]
            else:
                states = torch.stack([step[0] for step in _unroll(drive, state, keep, weight)])
        return states.transpose(0, 1)


def _unroll(drive: Tensor, state: Tensor, keep: Tensor, weight: Tensor) -> list[tuple[Tensor, ...]]:
    """Each step's state, and what the backward pass needs of it. Time comes first here."""
    size = state.shape[-1]
    weight = weight.t().contiguous() if len(drive) > 4 else weight.t()  # the copy pays over a few steps
    steps: list[tuple[Tensor, ...]] = []
    for gate_drive, candidate_drive, kept in zip(*drive.split(2 * size, -1), keep, strict=True):
        previous = state * kept
        gate_echo, echo = (previous.to(weight.dtype) @ weight).split(2 * size, -1)
        reset, update = (gate_drive + gate_echo).sigmoid_().split(size, -1)
        candidate = torch.addcmul(candidate_drive, reset, echo).tanh_()
        state = torch.lerp(candidate, previous, update)
        steps.append((state, previous, echo, reset, update, candidate))
    return steps


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor, state: Tensor, keep: Tensor, weight: Tensor) -> Tensor:
        states, *inner = map(torch.stack, zip(*_unroll(drive, state, keep, weight), strict=True))
        ctx.save_for_backward(keep, weight, *inner)
        return states

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        keep, weight, previous, echo, reset, update, candidate = ctx.saved_tensors
        # How each state moves with the input of each gate: known for all steps before the loop.
        by_candidate = (1 - update) * (1 - candidate.square())
        by_update = (previous - candidate) * update * (1 - update)
        by_reset = by_candidate * echo * reset * (1 - reset)
        by_echoes = torch.stack([by_reset, by_update, by_candidate * reset], dim=2)

        grad_states = grad_outputs[0].clone(memory_format=torch.contiguous_format)
        grad_echoes = torch.empty_like(by_echoes, dtype=weight.dtype)
        carry = torch.zeros_like(previous[0])
        steps = zip(grad_states, grad_echoes, by_echoes, update, keep, strict=True)
        for grad_state, grad_echo, by_echo, updated, kept in reversed(list(steps)):
            grad_state += carry
            torch.mul(by_echo, grad_state.unsqueeze(1), out=grad_echo)
            carry = torch.addcmul(grad_echo.flatten(1) @ weight, grad_state, updated).mul_(kept)

        grad_drive = torch.cat([by * grad_states for by in (by_reset, by_update, by_candidate)], dim=-1)
        grad_weight = grad_echoes.view(-1, len(weight)).t() @ previous.flatten(0, 1).to(weight.dtype)
        return grad_drive, carry, None, grad_weight
