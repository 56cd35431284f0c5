"""Random network distillation (Burda et al., 2018): a state is as novel as its random features are hard to guess."""

from collections.abc import Callable

from torch import Tensor, nn

from ..functional.masking import masked_mean
from ..networks.layers import perceptron
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise
from .whitening import Whitening


class Rnd(LifelongNovelty):
    """Trains one encoder to match another, which stays as it was drawn."""

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__()
        self.target = dimensions.new_encoder().requires_grad_(False)
        self.predictor = dimensions.new_encoder()
        self.head = perceptron(dimensions.embedding, dimensions.embedding, dimensions.embedding)
        self.whitenings = nn.ModuleList(Whitening(part) for part in self.target.parts)

    def forward(self, rollout: Rollout) -> Surprise:
        values = self.target.decode(rollout.observation)
        values = [whiten(value) for whiten, value in zip(self.whitenings, values, strict=True)]
        shape = rollout.observation.shape[:2]
        target = self.target.embed(values).float().unflatten(0, shape)
        guess = self.head(self.predictor.embed(values)).unflatten(0, shape)
        errors = (guess - target.detach()).square().mean(-1)[:, 1:]
        return Surprise(masked_mean(errors, rollout.valid) + self.target_loss(target, rollout.valid), errors.detach())

    def target_loss(self, target: Tensor, valid: Tensor) -> Tensor:
        return target.new_zeros(())

    def update(self, observation: Tensor, mean_over_ranks: Callable[[Tensor], Tensor]) -> None:
        # One frame of each window is sample enough: its neighbours are much the same.
        for whitening, value in zip(self.whitenings, self.target.decode(observation[:, -1:]), strict=True):
            assert isinstance(whitening, Whitening)
            whitening.update(value, mean_over_ranks)
