"""The recurrent Q-network: extrinsic and intrinsic heads for every arm, on one torso or on one each."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...datamodules.steps import Steps
from ..functional.rescaling import h
from .encoders import Encoder
from .gru import Recurrence
from .layers import one_hot
from .sizes import NetworkSizes


class DuelingHead(nn.Module):
    def __init__(self, sizes: NetworkSizes, num_arms: int, num_actions: int) -> None:
        super().__init__()
        self.num_arms = num_arms
        self.hidden = nn.Linear(sizes.state + sizes.embedding, sizes.hidden)
        self.output = nn.Linear(sizes.hidden, num_arms * (1 + num_actions))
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


class Torso(nn.Module):
    """An encoder, and a GRU over its embeddings."""

    def __init__(self, encoder: Encoder, sizes: NetworkSizes, num_actions: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.input_projection = nn.Linear(sizes.embedding + num_actions + 2 * sizes.reads_rewards, 3 * sizes.state)
        self.recurrence = Recurrence(sizes.state)


class QNetwork(Torso):
    """It is itself the first torso, which the intrinsic head and the curiosity read."""

    def __init__(
        self, new_encoder: Callable[[], Encoder], sizes: NetworkSizes, num_arms: int, num_actions: int
    ) -> None:
        super().__init__(new_encoder(), sizes, num_actions)
        self.sizes = sizes
        self.num_actions = num_actions
        self.extrinsic_head = DuelingHead(sizes, num_arms, num_actions)
        self.intrinsic_head = DuelingHead(sizes, num_arms, num_actions)
        self.extrinsic_torso = Torso(new_encoder(), sizes, num_actions) if sizes.separate else None

    @property
    def torsos(self) -> list[Torso]:
        return [self, self.extrinsic_torso] if self.extrinsic_torso else [self]

    def observe(self, steps: Steps[Tensor], state: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Each torso's embeddings [B, T, E] and recurrent states [B, T, H]."""
        embeddings = self.embed(steps.observation)
        return embeddings, self.remember(embeddings, steps, state)

    def state_after(self, steps: Steps[Tensor], state: Tensor) -> Tensor:
        return latest_state(self.observe(steps, state)[1])

    def embed(self, observation: Tensor) -> list[Tensor]:
        return [torso.encoder(observation) for torso in self.torsos]

    def remember(self, embeddings: list[Tensor], steps: Steps[Tensor], state: Tensor) -> list[Tensor]:
        """From `state` [B, H for each torso] on."""
        previous = one_hot(steps.action, self.num_actions)
        if self.sizes.reads_rewards:
            previous = torch.cat([previous, h(torch.stack([steps.reward, steps.novelty], dim=-1))], dim=-1)
        previous = (previous * ~steps.first.unsqueeze(-1)).to(embeddings[0].dtype)
        return [
            torso.recurrence(torso.input_projection(torch.cat([embedding, previous], dim=-1)), share, steps.first)
            for torso, embedding, share in zip(self.torsos, embeddings, state.split(self.sizes.state, -1), strict=True)
        ]

    def values(self, embeddings: list[Tensor], beliefs: list[Tensor]) -> Tensor:
        """[B, T, 2, arms, A]: the extrinsic values, then the intrinsic ones."""
        features = [
            torch.cat([embedding, belief.to(embedding.dtype)], dim=-1)
            for embedding, belief in zip(embeddings, beliefs, strict=True)
        ]
        return torch.stack([self.extrinsic_head(features[-1]), self.intrinsic_head(features[0])], dim=2)


def latest_state(beliefs: list[Tensor]) -> Tensor:
    return torch.cat([belief[:, -1] for belief in beliefs], dim=-1)
