"""The agent as the collectors see it."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from ..datamodules.protocols import Appraisal
from ..datamodules.spec import Array
from .cuda_graphs import GraphedStep
from .curiosity.attempts import Attempts
from .curiosity.episodic import NearestNeighbours
from .networks.q_network import Inputs, QNetwork


class RecurrentPolicy:
    """Acts on a copy of the weights, already in the dtype of the products, while the learner moves on."""

    def __init__(
        self,
        *,
        network: QNetwork,
        prior: nn.Module | None,
        projection: nn.Module,
        mix: Callable[[Tensor], Tensor],
        novelty: NearestNeighbours | None,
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
            self._step = GraphedStep(self._appraise, (observation, index, first, index), state.device)

    @torch.no_grad()
    def refresh(self) -> None:
        torch._foreach_copy_(list(self._weights), list(self._learned))
        if isinstance(self._step, GraphedStep):
            self._step.wait_for_learner()

    def recurrent_state(self) -> Array:
        return self._state.half().cpu().numpy()

    def state_dict(self) -> dict[str, float]:
        return {name: float(value) for name, value in self._novelty.state_dict().items()} if self._novelty else {}

    def load_state_dict(self, state: dict[str, float]) -> None:
        if self._novelty:
            self._novelty.load_state_dict({name: torch.tensor(value) for name, value in state.items()})

    def __call__(self, observation: Array, action: Array, first: Array, arm: Array) -> Appraisal:
        values, novelty = self._step(*map(torch.from_numpy, (observation, action, first, arm)))
        appraisal = Appraisal(values.numpy(), novelty.numpy())
        return self._attempts.revise(appraisal, observation, action, first, arm) if self._attempts else appraisal

    @torch.no_grad()
    def _appraise(self, observation: Tensor, action: Tensor, first: Tensor, arm: Tensor) -> tuple[Tensor, Tensor]:
        is_mixed = self._dtype != torch.float32
        with torch.autocast(self._state.device.type, self._dtype, enabled=is_mixed, cache_enabled=False):
            step = Inputs(observation[:, None], action[:, None], first[:, None])
            embedding, belief = self._network.observe(step, self._state)
            q = self._network.values(embedding, belief)
            if self._prior:
                q = q + self._prior(step.observation)
        self._state.copy_(belief[:, 0])
        values = self._mix(q)[self._envs, 0, arm]
        if self._novelty is None:
            return values, values.new_zeros(len(values))
        return values, self._novelty(self._projection(embedding[:, 0].float()), first)
