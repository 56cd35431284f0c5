"""The maths of predicting embeddings and actions."""

import torch
from torch import Tensor
from torch.nn import functional

from .masking import masked_mean
from .retrace import select

SMALL_CHANGE = 0.1  # in 1 - cosine


def look_ahead(steps: Tensor, horizon: int) -> Tensor:
    """[B, T, ...] to [B, T, K, ...]: each step and those after it, with zeros past the window."""
    padding = (0, 0) * (steps.ndim - 2) + (0, horizon - 1)
    return functional.pad(steps, padding).unfold(1, horizon, 1).movedim(-1, 2)


def reachable(valid: Tensor, horizon: int) -> Tensor:
    """[B, T, K] whether k + 1 steps from state t stay inside the window and the episode."""
    return look_ahead(valid, horizon).cummin(dim=2).values


def direction(embedding: Tensor) -> Tensor:
    return functional.normalize(embedding.float(), dim=-1)


def cosine_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The squared distance between their directions, from 0 to 4."""
    return 2 - 2 * (direction(prediction) * direction(target)).sum(-1)


def action_loss(logits: Tensor, action: Tensor, valid: Tensor) -> Tensor:
    """The cross-entropy of `logits` [B, T, A] for the actions taken."""
    return -masked_mean(select(functional.log_softmax(logits.float(), dim=-1), action), valid)


def attribute_errors(errors: Tensor, valid: Tensor) -> Tensor:
    """Credit each transition with the errors of all predictions aimed at the state that it reaches.

    Early in a window or an episode, fewer predictions can aim at a state. The sum is scaled up by
    the share that the missing horizons have in this batch's error, so that place does not bias it.

    Args:
        errors: [B, T, K] of the prediction from state t, k + 1 steps ahead.
        valid: [B, T, K] whether that prediction stays inside its window and its episode.

    Returns:
        [B, T] for the transition from state t to t + 1.
    """
    steps, horizon = errors.shape[1:]
    typical = masked_mean(errors, valid, dim=(0, 1))

    def aimed(terms: Tensor) -> Tensor:
        return torch.stack([functional.pad(terms[..., k], (k, 0))[:, :steps] for k in range(horizon)]).sum(0)

    return aimed(errors * valid) * typical.sum() / aimed(typical * valid).clamp(min=1e-12)


def slowness_loss(features: Tensor, logits: Tensor, action: Tensor, valid: Tensor) -> Tensor:
    """A soft count of the changes in `features` [B, T + 1, D] from which `logits` cannot tell the action.

    It removes small changes such as noise, and hardly pulls on large ones.
    """
    change = cosine_error(features[:, :-1], features[:, 1:]) / 2
    unexplained = 1 - select(logits.detach().float().softmax(-1), action)
    return masked_mean(unexplained * change / (change + SMALL_CHANGE), valid)


def embedding_overlap(embedding: Tensor) -> Tensor:
    """The mean squared cosine between two of `embedding` [B, T, E]: one over the number of directions in use."""
    unit = direction(embedding.flatten(0, 1))
    return (unit.t() @ unit / len(unit)).square().sum()
