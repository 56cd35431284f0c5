"""The agent as the collectors see it."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..datamodules.protocols import Appraisal
from ..datamodules.spec import Array
from .cuda_graphs import GraphedStep
from .curiosity.attempts import Attempts
from .curiosity.neighbours import NearestNeighbours
from .curiosity.rare_pixels import RarePixels
from .networks.q_network import Inputs, QNetwork, latest_state


class RecurrentPolicy:
    """Acts on a copy of the weights, already in the dtype of the products, while the learner moves on."""

    def __init__(
        self,
        *,
        network: QNetwork,
        prior: nn.Module | None,
        projection: nn.Module,
        mix: Callable[[Tensor], Tensor],
        novelty: NearestNeighbours | RarePixels | None,
        attempts: Attempts | None,
        state: Tensor,
        observation_bytes: int,
        dtype: torch.dtype,
    ) -> None:
        self._network, self._projection = deepcopy(network), deepcopy(projection)
        self._learned = [*network.parameters(), *projection.parameters()]
        self._weights = [*self._network.parameters(), *self._projection.parameters()]
        for weight in self._network.parameters():
            weight.data = weight.data.to(dtype)
        self._prior = prior
        self._mix = mix
        self._novelty = novelty
        self._attempts = attempts
        self._state = state
        self._dtype = dtype
        self._envs = torch.arange(len(state), device=state.device)
        self._step: Callable[..., Sequence[Tensor]] = self._appraise
        if state.is_cuda:
            # Capturing runs the step. As a first step it leaves no trace in any memory.
            index, first = torch.zeros(len(state), dtype=torch.long), torch.ones(len(state), dtype=torch.bool)
            observation = torch.zeros(len(state), observation_bytes, dtype=torch.uint8)
            self._step = GraphedStep(self._appraise, (observation, index, index.float(), first, index), state.device)

    @torch.no_grad()
    def refresh(self) -> None:
        torch._foreach_copy_(list(self._weights), list(self._learned))
        if isinstance(self._step, GraphedStep):
            self._step.wait_for_learner()

    def recurrent_state(self) -> Array:
        return self._state.half().cpu().numpy()

    def state_dict(self) -> dict[str, Any]:
        state = self._novelty.state_dict() if self._novelty else {}
        return {name: torch.as_tensor(value).cpu().clone() for name, value in state.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self._novelty:
            self._novelty.load_state_dict({name: torch.as_tensor(value) for name, value in state.items()})

    def __call__(self, observation: Array, action: Array, reward: Array, first: Array, arm: Array) -> Appraisal:
        values, novelty = self._step(*map(torch.from_numpy, (observation, action, reward.astype("f4"), first, arm)))
        appraisal = Appraisal(values.numpy(), novelty.numpy())
        if isinstance(self._novelty, RarePixels):
            appraisal = appraisal._replace(novelty=self._novelty(observation, reward, first))
        return self._attempts.revise(appraisal, observation, action, first, arm) if self._attempts else appraisal

    @torch.inference_mode()
    def _appraise(
        self, observation: Tensor, action: Tensor, reward: Tensor, first: Tensor, arm: Tensor
    ) -> tuple[Tensor, Tensor]:
        with self._autocast():
            embeddings = self._network.embed(observation[:, None])
        novelty = torch.zeros_like(reward)
        if isinstance(self._novelty, NearestNeighbours):
            novelty = self._novelty(self._projection(embeddings[0][:, 0].float()), first)
        with self._autocast():
            step = Inputs(*(each[:, None] for each in (observation, action, reward, novelty, first)))
            beliefs = self._network.remember(embeddings, step, self._state)
            q = self._network.values(embeddings, beliefs)
            if self._prior:
                q = q + self._prior(step.observation)
        self._state.copy_(latest_state(beliefs))
        return self._mix(q)[self._envs, 0, arm], novelty

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._state.device.type, self._dtype, self._dtype != torch.float32, cache_enabled=False)
