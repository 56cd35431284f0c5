"""Networks that learn the environment's dynamics in the space of embeddings."""

import torch
from torch import Tensor, nn

from .gru import Recurrence
from .q_network import one_hot


class WorldModel(nn.Module):
    """BYOL-Explore's open-loop GRU and predictor: the future from a belief and actions alone."""

    def __init__(self, state_size: int, embedding_size: int, num_actions: int) -> None:
        super().__init__()
        self.num_actions = num_actions
        self.action_projection = nn.Linear(num_actions, 3 * state_size)
        nn.init.normal_(self.action_projection.weight, std=0.5)
        self.recurrence = Recurrence(state_size)
        self.predictor = nn.Sequential(
            nn.Linear(state_size, state_size), nn.ReLU(inplace=True), nn.Linear(state_size, embedding_size)
        )

    def forward(self, belief: Tensor, actions: Tensor) -> Tensor:
        """Predicted embeddings [N, K, E] after each of `actions` [N, K], starting from `belief` [N, H]."""
        drive = self.action_projection(one_hot(actions, self.num_actions).to(belief.dtype))
        prediction: Tensor = self.predictor(self.recurrence(drive, belief, torch.zeros_like(actions).bool()))
        return prediction


class InverseDynamics(nn.Module):
    """Tells which action lay between two embeddings, through a projection to what the agent controls."""

    CONTROLLABLE_SIZE = 32

    def __init__(self, embedding_size: int, num_actions: int) -> None:
        super().__init__()
        self.projection = nn.Linear(embedding_size, self.CONTROLLABLE_SIZE)
        self.classifier = nn.Sequential(
            nn.Linear(2 * self.CONTROLLABLE_SIZE, 128), nn.ReLU(inplace=True), nn.Linear(128, num_actions)
        )

    def forward(self, embedding: Tensor) -> Tensor:
        """Logits [B, T, A] from embeddings [B, T + 1, E]."""
        controllable = self.projection(embedding)
        logits: Tensor = self.classifier(torch.cat([controllable[:, :-1], controllable[:, 1:]], dim=-1))
        return logits
