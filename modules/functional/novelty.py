"""The formulas of the intrinsic reward."""

import torch
from torch import Tensor
from torch.nn import functional

from .masking import masked_mean

MAX_LIFELONG_BOOST = 4.0


def neighbour_novelty(distances: Tensor) -> Tensor:
    """NGU's episodic reward, from squared `distances` [..., k] to the nearest memories, over their mean."""
    kernel = 1e-4 / ((distances - 0.008).clamp(min=0) + 1e-4)
    similarity = kernel.sum(-1).sqrt() + 0.001
    return torch.where(similarity > 8, 0.0, 1 / similarity)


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


def join_factors(*, episodic: Tensor | None, lifelong: Tensor | None, floor: float) -> Tensor | None:
    """NGU's product of the two novelties, there with a `floor` of 1. Either one alone is the reward as it is."""
    if episodic is None or lifelong is None:
        return lifelong if episodic is None else episodic
    return episodic * (floor + lifelong.clamp(0, MAX_LIFELONG_BOOST))


def embedding_overlap(embedding: Tensor) -> Tensor:
    """The mean squared cosine between two of `embedding` [B, T, E]: one over the number of directions in use."""
    unit = functional.normalize(embedding.flatten(0, 1).float(), dim=-1)
    return (unit.t() @ unit / len(unit)).square().sum()
