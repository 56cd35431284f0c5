"""The recurrent Q-network: a shared torso, and extrinsic and intrinsic heads for every arm."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .encoders import Encoder
from .gru import Recurrence
from .layers import one_hot
from .sizes import NetworkSizes


class Inputs(NamedTuple):
    observation: Tensor  # [B, T, bytes]
    action: Tensor  # [B, T] that led to the observation
    first: Tensor  # [B, T]


class DuelingHead(nn.Module):
    def __init__(self, input_size: int, hidden_size: int, num_arms: int, num_actions: int) -> None:
        super().__init__()
        self.num_arms = num_arms
        self.hidden = nn.Linear(input_size, hidden_size)
        self.output = nn.Linear(hidden_size, num_arms * (1 + num_actions))
        # A head that has seen no reward says exactly 0, and leaves the choice to the other.
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.hidden(features).relu_()
        with torch.autocast(features.device.type, enabled=False):  # bf16 would round action gaps away
            output = functional.linear(hidden.float(), self.output.weight.float(), self.output.bias.float())
        output = output.unflatten(-1, (self.num_arms, -1))
        value, advantage = output[..., :1], output[..., 1:]
        return torch.add(advantage, value - advantage.mean(-1, keepdim=True))


class QNetwork(nn.Module):
    def __init__(self, encoder: Encoder, sizes: NetworkSizes, num_arms: int, num_actions: int) -> None:
        super().__init__()
        self.num_actions = num_actions
        self.encoder = encoder
        self.input_projection = nn.Linear(sizes.embedding + num_actions, 3 * sizes.state)
        self.recurrence = Recurrence(sizes.state)
        head_sizes = (sizes.state + sizes.embedding, sizes.hidden, num_arms, num_actions)
        self.extrinsic_head = DuelingHead(*head_sizes)
        self.intrinsic_head = DuelingHead(*head_sizes)

    def observe(self, inputs: Inputs, state: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings [B, T, E] and recurrent states [B, T, H], starting from `state` [B, H]."""
        embedding = self.encoder(inputs.observation)
        action = one_hot(inputs.action, self.num_actions) & ~inputs.first.unsqueeze(-1)
        drive = self.input_projection(torch.cat([embedding, action.to(embedding.dtype)], dim=-1))
        return embedding, self.recurrence(drive, state, inputs.first)

    def values(self, embedding: Tensor, belief: Tensor) -> Tensor:
        """[B, T, 2, arms, A]: the extrinsic values, then the intrinsic ones."""
        features = torch.cat([embedding, belief.to(embedding.dtype)], dim=-1)
        return torch.stack([self.extrinsic_head(features), self.intrinsic_head(features)], dim=2)
