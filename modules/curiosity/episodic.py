"""The interface of an episodic novelty: a bonus that is computed while acting, from a memory of the episode."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from ...datamodules.spec import EnvSpec
from ...datamodules.steps import Steps


class EpisodicDimensions(NamedTuple):
    features: int  # the size of the features that `forward` is given
    capacity: int  # the setting `episodic_memory`
    spec: EnvSpec


class EpisodicNovelty(nn.Module, ABC):
    """Its constructor takes `EpisodicDimensions` first; further arguments become settings.

    Each collector acts on a copy. Buffers that the constructor registers outlast episodes, and must be sums or
    counts: after each round, what all copies have added goes into the agent's own, which is saved with the weights.
    """

    reads_features = True
    """If so, `forward` may run as a CUDA graph: it must change its state in place, and never branch on a tensor's
    value. If not, it runs on the CPU, and is given empty features."""

    @abstractmethod
    def allocate(self, num_envs: int) -> None:
        """Give this copy an empty memory for each environment. New tensors land on the right device."""

    @abstractmethod
    def forward(self, step: Steps[Tensor], features: Tensor) -> Tensor:
        """The novelty [envs] of `step.observation`, whose inverse-dynamics `features` are [envs, D]."""

    def decay(self, env_steps: int) -> None:
        """Let the agent's buffers fade, after a round of so many steps over all ranks."""
