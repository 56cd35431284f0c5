"""A GRU over sequences that may span episodes.

torch's own cannot reset its state inside a sequence, and a loop over its cell pays for the weight's
gradient at every step. Here only what is truly sequential stays in the loop, forwards and backwards.
"""

from typing import Any

import torch
from torch import Tensor, nn

from .layers import compute_dtype


class Recurrence(nn.Module):
    """The hidden-to-hidden half of a GRU. The caller projects the inputs, for all steps at once."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(3 * size, size).uniform_(-(size**-0.5), size**-0.5))

    def forward(self, inputs: Tensor, state: Tensor, first: Tensor) -> Tensor:
        """States [B, T, H], from projected inputs [B, T, 3H]. Where `first` [B, T], the state starts at 0."""
        inputs = inputs.transpose(0, 1).to(state.dtype)
        keep = (~first).to(state.dtype).t().unsqueeze(-1)
        weight = self.weight.to(compute_dtype(inputs.device, state.dtype))
        with torch.autocast(inputs.device.type, enabled=False):
            if torch.is_grad_enabled():
                states: Tensor = _Scan.apply(inputs, state, keep, weight)
            else:
                states = torch.stack([step[0] for step in _unroll(inputs, state, keep, weight)])
        return states.transpose(0, 1)


def _unroll(inputs: Tensor, state: Tensor, keep: Tensor, weight: Tensor) -> list[tuple[Tensor, ...]]:
    """Each step's state, and what the backward pass needs of it. Time comes first here."""
    size = state.shape[-1]
    weight = weight.t().contiguous() if len(inputs) > 4 else weight.t()  # the copy pays over a few steps
    steps: list[tuple[Tensor, ...]] = []
    for gate_input, candidate_input, kept in zip(*inputs.split(2 * size, -1), keep, strict=True):
        previous = state * kept
        gate_recurrent, recurrent = (previous.to(weight.dtype) @ weight).split(2 * size, -1)
        reset, update = (gate_input + gate_recurrent).sigmoid_().split(size, -1)
        candidate = torch.addcmul(candidate_input, reset, recurrent).tanh_()
        state = torch.lerp(candidate, previous, update)
        steps.append((state, previous, recurrent, reset, update, candidate))
    return steps


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, state: Tensor, keep: Tensor, weight: Tensor) -> Tensor:
        states, *inner = map(torch.stack, zip(*_unroll(inputs, state, keep, weight), strict=True))
        ctx.save_for_backward(keep, weight, *inner)
        return states

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        keep, weight, previous, recurrent, reset, update, candidate = ctx.saved_tensors
        # How each state moves with the input of each gate: known for all steps before the loop.
        by_candidate = (1 - update) * (1 - candidate.square())
        by_update = (previous - candidate) * update * (1 - update)
        by_reset = by_candidate * recurrent * reset * (1 - reset)
        by_recurrents = torch.stack([by_reset, by_update, by_candidate * reset], dim=2)

        grad_states = grad_outputs[0].clone(memory_format=torch.contiguous_format)
        grad_recurrents = torch.empty_like(by_recurrents, dtype=weight.dtype)
        carry = torch.zeros_like(previous[0])
        steps = zip(grad_states, grad_recurrents, by_recurrents, update, keep, strict=True)
        for grad_state, grad_recurrent, by_recurrent, updated, kept in reversed(list(steps)):
            grad_state += carry
            torch.mul(by_recurrent, grad_state.unsqueeze(1), out=grad_recurrent)
            carry = torch.addcmul(grad_recurrent.flatten(1) @ weight, grad_state, updated).mul_(kept)

        grad_inputs = torch.cat([by * grad_states for by in (by_reset, by_update, by_candidate)], dim=-1)
        grad_weight = grad_recurrents.view(-1, len(weight)).t() @ previous.flatten(0, 1).to(weight.dtype)
        return grad_inputs, carry, None, grad_weight
