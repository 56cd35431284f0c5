"""The features that the agent's actions control, in which episodic novelty is measured."""

import torch
from torch import Tensor, nn

from .layers import perceptron


class InverseDynamics(nn.Module):
    """Predicts the action between two embeddings, through a projection to those features."""

    FEATURES = 32

    def __init__(self, embedding_size: int, num_actions: int) -> None:
        super().__init__()
        self.projection = nn.Linear(embedding_size, self.FEATURES)
        self.classifier = perceptron(2 * self.FEATURES, 128, num_actions)

    def forward(self, features: Tensor) -> Tensor:
        """Logits [B, T, A] from the projections [B, T + 1, FEATURES] of embeddings."""
        logits: Tensor = self.classifier(torch.cat([features[:, :-1], features[:, 1:]], dim=-1))
        return logits
