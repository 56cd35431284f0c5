"""SOAP (Vyas et al., 2024): Adam, in the coordinates in which a layer's gradients are uncorrelated."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, distributed

MEAN_DECAY, SQUARE_DECAY, COVARIANCE_DECAY = 0.9, 0.99, 0.97
COVARIANCE_PERIOD, BASIS_PERIOD = 2, 20  # in updates
EARLY_BASIS_UPDATES = (2, 8)
MAX_SIDE = 400  # larger dimensions are not preconditioned, as the cost is cubic
SIDES = ("rows", "columns")

State = dict[str, Tensor]


class Soap(torch.optim.Optimizer):
    """A weight counts as a matrix of outputs by inputs. For a vector, this is plain Adam."""

    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3, eps: float = 1e-8) -> None:
        super().__init__(params, {"lr": lr, "eps": eps, "step": 0})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            group["step"] += 1
            self._update(group["params"], step=group["step"], lr=group["lr"], eps=group["eps"])
        return loss

    def _update(self, weights: list[Tensor], *, step: int, lr: float, eps: float) -> None:
        gradients = {weight: weight.grad.reshape(len(weight), -1) for weight in weights if weight.grad is not None}
        for weight, gradient in gradients.items():
            if weight not in self.state:
                self.state[weight] = _new_state(gradient, has_bases=weight.ndim > 1)
        states: list[State] = [self.state[weight] for weight in gradients]

        rotated = list(map(_rotate, gradients.values(), states, strict=True))
        means, squares = [state["mean"] for state in states], [state["square"] for state in states]
        torch._foreach_lerp_(means, rotated, 1 - MEAN_DECAY)
        torch._foreach_lerp_(squares, torch._foreach_mul(rotated, rotated), 1 - SQUARE_DECAY)
        correction = (1 - SQUARE_DECAY**step) ** 0.5
        deviations = torch._foreach_sqrt(squares)
        torch._foreach_add_(deviations, eps * correction)
        directions = torch._foreach_div(means, deviations)

        for (weight, gradient), state, direction in zip(gradients.items(), states, directions, strict=True):
            weight.sub_(_unrotate(direction, state).view_as(weight), alpha=lr * correction / (1 - MEAN_DECAY**step))
            if step % COVARIANCE_PERIOD == 0 or step < BASIS_PERIOD:
                _track_covariances(gradient, state)
            if step % BASIS_PERIOD == 0 or step in EARLY_BASIS_UPDATES:
                _turn_bases(state)


def _new_state(gradient: Tensor, *, has_bases: bool) -> State:
    state = {"mean": torch.zeros_like(gradient), "square": torch.zeros_like(gradient)}
    for side, size in zip(SIDES, gradient.shape, strict=True):
        if has_bases and size <= MAX_SIDE:
            state[side] = torch.eye(size).to(gradient)
            state[f"{side}_covariance"] = gradient.new_zeros(size, size)
    return state


def _rotate(matrix: Tensor, state: State) -> Tensor:
    matrix = state["rows"].t() @ matrix if "rows" in state else matrix
    return matrix @ state["columns"] if "columns" in state else matrix


def _unrotate(matrix: Tensor, state: State) -> Tensor:
    matrix = state["rows"] @ matrix if "rows" in state else matrix
    return matrix @ state["columns"].t() if "columns" in state else matrix


def _track_covariances(gradient: Tensor, state: State) -> None:
    for side, vectors in zip(SIDES, (gradient, gradient.t()), strict=True):
        if side in state:
            state[f"{side}_covariance"].addmm_(vectors, vectors.t(), beta=COVARIANCE_DECAY)


def _turn_bases(state: State) -> None:
    """One step of power iteration towards the covariances' eigenvectors. Adam's moments move along."""
    mean = _unrotate(state["mean"], state)
    for side, square in zip(SIDES, (state["square"], state["square"].t()), strict=True):
        if side in state:
            old, covariance = state[side], state[f"{side}_covariance"]
            stretched = covariance / (covariance.trace() + 1e-30) @ old + 1e-7 * old  # full rank, even at 0
            largest_first = (old * stretched).sum(0).argsort(descending=True)
            state[side] = torch.linalg.qr(stretched[:, largest_first]).Q.contiguous()
            if distributed.is_initialized():  # unlike machines round differently, and a basis magnifies that
                distributed.broadcast(state[side], 0)
            square.copy_((state[side].t() @ old).square() @ square)
    state["mean"] = _rotate(mean, state)
