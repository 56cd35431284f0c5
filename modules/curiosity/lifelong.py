"""The interface of a lifelong novelty: a model that trains on replay and says what surprised it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from ..networks.encoders import Encoder


class Dimensions(NamedTuple):
    embedding: int
    state: int
    num_actions: int
    new_encoder: Callable[[], Encoder]  # of the Q-network's kind, with weights of its own


class Rollout(NamedTuple):
    """The Q-network's view of T transitions between T + 1 states."""

    embedding: Tensor  # [B, T + 1, E]
    belief: Tensor  # [B, T + 1, H] recurrent state
    target_embedding: Tensor  # [B, T + 1, E] from the EMA encoder
    target_mean: Tensor  # [E] of those over the batch. With it subtracted, predicting a constant never pays
    action: Tensor  # [B, T]
    valid: Tensor  # [B, T] false from an episode's last state to the next one's first
    observation: Tensor  # [B, T + 1, bytes] as an encoder takes it
    encoder: Encoder  # the Q-network's
    target_encoder: Encoder


class Surprise(NamedTuple):
    loss: Tensor  # a scalar, added to the agent's loss
    uncertainty: Tensor  # [B, T] without gradient; the normaliser turns it into reward
    trust: Tensor | float = 1.0  # [B, T] multiplies that reward: near 0 where the outcome is noise
    bonus: Tensor | float = 0.0  # [B, T] without gradient, added to it as it is


class LifelongNovelty(nn.Module, ABC):
    """Its constructor takes `Dimensions` first; further arguments become settings."""

    optimism: nn.Module | None
    """From embeddings [..., E] to what each action [..., A] gains in Q_i while training episodes are played."""

    def __init__(self) -> None:
        super().__init__()
        self.optimism = None

    @abstractmethod
    def forward(self, rollout: Rollout) -> Surprise:
        """It may run as a CUDA graph, so it must change no state, and never branch on a tensor's value."""

    def update(self, observation: Tensor, mean_over_ranks: Callable[[Tensor], Tensor]) -> None:
        """Move any running statistics, after an update on `observation` [B, L, bytes]."""
