"""The maths of predicting embeddings and actions."""

from torch import Tensor
from torch.nn import functional

from .masking import masked_mean
from .retrace import select


def look_ahead(steps: Tensor, horizon: int) -> Tensor:
    """[B, T, ...] to [B, T, K, ...]: each step and those after it, with zeros past the window."""
    padding = (0, 0) * (steps.ndim - 2) + (0, horizon - 1)
    return functional.pad(steps, padding).unfold(1, horizon, 1).movedim(-1, 2)


def reachable(valid: Tensor, horizon: int) -> Tensor:
    """[B, T, K] whether k + 1 steps from state t stay inside the window and the episode."""
    return look_ahead(valid, horizon).cummin(dim=2).values


def centered(embedding: Tensor, valid: Tensor) -> Tensor:
    """[B, T + 1, E] less the mean of the states that are reached, so that predicting a constant never pays."""
    embedding = embedding.float()
    return embedding - masked_mean(embedding[:, 1:], valid.unsqueeze(-1), dim=(0, 1))


def direction(embedding: Tensor) -> Tensor:
    return functional.normalize(embedding.float(), dim=-1)


def cosine_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The squared distance between their directions, from 0 to 4."""
    return 2 - 2 * (direction(prediction) * direction(target)).sum(-1)


def action_loss(logits: Tensor, action: Tensor, valid: Tensor) -> Tensor:
    """The cross-entropy of `logits` [B, T, A] for the actions taken."""
    return -masked_mean(select(functional.log_softmax(logits.float(), dim=-1), action), valid)
