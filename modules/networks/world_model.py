"""Networks that learn the environment's dynamics in the space of embeddings."""

import torch
from torch import Tensor, nn

from .gru import Recurrence
from .layers import one_hot, perceptron


class WorldModel(nn.Module):
    """BYOL-Explore's open-loop GRU and predictor: the future from a belief and actions alone."""

    def __init__(self, state_size: int, width: int, embedding_size: int, num_actions: int) -> None:
        super().__init__()
        self.num_actions = num_actions
        self.entry = nn.Identity() if width == state_size else nn.Linear(state_size, width)
        self.action_projection = nn.Linear(num_actions, 3 * width)
        nn.init.normal_(self.action_projection.weight, std=0.5)
        self.recurrence = Recurrence(width)
        self.predictor = perceptron(width, width, embedding_size)

    def forward(self, belief: Tensor, actions: Tensor) -> Tensor:
        """Predicted embeddings [N, K, E] after each of `actions` [N, K], starting from `belief` [N, H]."""
        drive = self.action_projection(one_hot(actions, self.num_actions).to(belief.dtype))
        start = self.entry(belief).to(belief.dtype)
        prediction: Tensor = self.predictor(self.recurrence(drive, start, torch.zeros_like(actions).bool()))
        return prediction


class CalibratedWorldModel(nn.Module):
    """Predicts the embeddings ahead, and how far off it will be. Actions scale and shift its hidden layer."""

    FIRST_EXPECTED_ERROR = 0.4

    def __init__(self, input_size: int, hidden_size: int, embedding_size: int, num_actions: int, horizon: int) -> None:
        super().__init__()
        self.entries = nn.ModuleList(nn.Linear(hidden_size if k else input_size, hidden_size) for k in range(horizon))
        self.modulation = nn.Embedding(num_actions, 2 * hidden_size)
        self.output = nn.Linear(hidden_size, 2 + embedding_size)

    def forward(self, features: Tensor, current: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings [..., K, E] and expected errors [..., K] after `actions` [..., K], from the unit `current` one."""
        hidden = []
        for entry, modulation in zip(self.entries, (self.modulation(actions) / 2).unbind(-2), strict=True):
            scale, shift = modulation.chunk(2, dim=-1)
            features = torch.addcmul(shift, entry(features), 1 + scale).relu()
            hidden.append(features)
        output = self.output(torch.stack(hidden, dim=-2)).float()
        kept, log_error, change = output[..., :1], output[..., 1], output[..., 2:]
        # With a copy of the present at hand, it soon predicts exactly that an action does nothing.
        prediction = 2 * kept.sigmoid() * current.unsqueeze(-2) + change / current.shape[-1] ** 0.5
        return prediction, self.FIRST_EXPECTED_ERROR * log_error.exp()


class InverseDynamics(nn.Module):
    """Tells which action lay between two embeddings, through a projection to what the agent controls."""

    CONTROLLABLE_SIZE = 32

    def __init__(self, embedding_size: int, num_actions: int) -> None:
        super().__init__()
        self.projection = nn.Linear(embedding_size, self.CONTROLLABLE_SIZE)
        self.classifier = perceptron(2 * self.CONTROLLABLE_SIZE, 128, num_actions)

    def forward(self, embedding: Tensor) -> Tensor:
        """Logits [B, T, A] from embeddings [B, T + 1, E]."""
        controllable = self.projection(embedding)
        logits: Tensor = self.classifier(torch.cat([controllable[:, :-1], controllable[:, 1:]], dim=-1))
        return logits
