"""The default world model: optimistic about actions on which an ensemble disagrees (Pathak et al., 2019)."""

from typing import Any

import torch
from torch import Tensor, nn

from ..functional.masking import masked_mean
from ..functional.prediction import direction
from ..functional.retrace import select
from ..networks.layers import perceptron
from .calibrated_byol import CalibratedByol
from .lifelong import Dimensions, Rollout, Surprise

MEMBERS, HIDDEN = 3, 256
PREDICTED = 4  # numbers of the next embedding: few enough for a small model to learn every transition that it sees
LEAST_RATIO, FULL_RATIO = 2.5, 5.5  # of variance to error, between which the optimism rises from 0 to its maximum
MAX_OPTIMISM = 4.0  # in the units of Q_i
BONUS_PER_OPTIMISM = 30.0  # far above the other bonuses, so that one untried action draws the agent from afar
FIRST_ERROR = 2.0  # the usual error before any training
LEAST_ERROR = 0.005  # added to it, or in a fully learned world any tiny variance would count
ERROR_PACE = 20  # multiplies the learning rate of the usual error, so that it keeps up as the members improve


class OptimisticByol(CalibratedByol):
    """The calibrated error pays for what has surprised it, and the optimism for actions that were never tried."""

    optimism: Disagreement

    def __init__(self, dimensions: Dimensions, **settings: Any) -> None:
        super().__init__(dimensions, **settings)
        self.optimism = Disagreement(dimensions.embedding, dimensions.num_actions)

    def forward(self, rollout: Rollout) -> Surprise:
        surprise = super().forward(rollout)
        loss, optimism = self.optimism.learn(rollout)
        return surprise._replace(loss=surprise.loss + self.loss_weight * loss, bonus=BONUS_PER_OPTIMISM * optimism)


class Disagreement(nn.Module):
    """Its members predict the next embedding for every action. They agree where they have seen the outcome.

    Their variance counts only where it exceeds their usual error, so an unpredictable world gives no optimism.
    """

    def __init__(self, embedding_size: int, num_actions: int) -> None:
        super().__init__()
        self.shape = (min(PREDICTED, embedding_size), num_actions)
        self.members = nn.ModuleList(
            perceptron(embedding_size, HIDDEN, self.shape[0] * num_actions) for _ in range(MEMBERS)
        )
        self.log_error = nn.Parameter(torch.zeros(1))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight)  # so that they start as far apart as their targets

    def forward(self, embedding: Tensor) -> Tensor:
        """The optimism [..., A] about each action at `embedding` [..., E]."""
        return self._optimism(self._predict(embedding))

    def learn(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        """The loss, and the largest optimism [B, T] in each state that is reached."""
        predictions = self._predict(rollout.embedding.detach())  # in the encoder, this loss slows exploration
        target = direction(rollout.target_embedding - rollout.target_mean) * rollout.target_mean.numel() ** 0.5
        errors = select(predictions[:, :-1], rollout.action) - target[:, 1:, None, : self.shape[0]]
        error, usual = masked_mean(errors.square().mean((2, 3)), rollout.valid), self._usual_error()
        calibration = (error.detach() + LEAST_ERROR) / usual + usual.log()  # least where `usual` is their sum
        return error + calibration.sum() / ERROR_PACE, self._optimism(predictions)[:, 1:].amax(-1)

    def _predict(self, embedding: Tensor) -> Tensor:
        """[..., members, PREDICTED, A]"""
        outputs = torch.stack([member(embedding) for member in self.members], -2).float()
        return outputs.view(*outputs.shape[:-1], *self.shape)

    def _usual_error(self) -> Tensor:
        return torch.exp(ERROR_PACE * self.log_error) * FIRST_ERROR

    @torch.no_grad()
    def _optimism(self, predictions: Tensor) -> Tensor:
        variance = (predictions - predictions.mean(-3, keepdim=True)).square().mean((-3, -2))
        ratio = variance / self._usual_error()
        return torch.clamp((ratio - LEAST_RATIO) / (FULL_RATIO - LEAST_RATIO), 0, 1) * MAX_OPTIMISM
