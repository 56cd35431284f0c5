"""BYOL-Hindsight (Jarrett et al., 2022): the error that is left once the model is told how the dice fell."""

import math

import torch
from torch import Tensor

from ...ranges import Count, Weight, checked
from ..functional.masking import masked_mean
from ..functional.prediction import cosine_error, direction
from ..networks.layers import perceptron, with_action
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

TEMPERATURE = 0.5


@checked
class Hindsight(LifelongNovelty):
    """A generator sees the outcome and passes on a hint, which a critic keeps independent of state and action.

    Args:
        loss_weight: The weight of its losses, beside the TD loss.
        hidden: The width of the generator, the reconstructor and the critic.
        hint: The size of the hint, and of the noise that it is drawn with.
    """

    def __init__(
        self, dimensions: Dimensions, loss_weight: Weight = 0.01, hidden: Count = 128, hint: Count = 32
    ) -> None:
        super().__init__()
        self.loss_weight, self.num_actions, self.hint_size = loss_weight, dimensions.num_actions, hint
        known = dimensions.state + dimensions.embedding + dimensions.num_actions
        self.generator = perceptron(known + dimensions.embedding + hint, hidden, hint)
        self.reconstructor = perceptron(known + hint, hidden, dimensions.embedding)
        self.situation_critic = perceptron(known, hidden, hint)
        self.hint_critic = perceptron(hint, hidden, hint)

    def forward(self, rollout: Rollout) -> Surprise:
        outcome = rollout.target_embedding[:, 1:] - rollout.target_mean
        history = torch.cat([rollout.belief, rollout.embedding], dim=-1)[:, :-1]
        situation = with_action(history, rollout.action, self.num_actions)
        noise = torch.randn(*rollout.valid.shape, self.hint_size, device=outcome.device)
        hint = self.generator(torch.cat([situation.detach(), outcome, noise], dim=-1)).float()
        errors = cosine_error(self.reconstructor(torch.cat([situation, hint], dim=-1)), outcome)

        # The same value with the opposite gradient: in one loss, the critic raises what the generator lowers.
        dependence = self._dependence(situation.detach(), 2 * hint.detach() - hint)
        loss = masked_mean(errors - dependence, rollout.valid)
        return Surprise(self.loss_weight * loss, (errors + dependence).detach())

    def _dependence(self, situation: Tensor, hint: Tensor) -> Tensor:
        """[B, T] how much better a hint fits its situation than the other windows' hints do, in nats."""
        keys, queries = direction(self.hint_critic(hint)), direction(self.situation_critic(situation))
        scores = torch.einsum("btc,ktc->tbk", queries, keys).float() / TEMPERATURE
        return scores.log_softmax(-1).diagonal(dim1=1, dim2=2).t() + math.log(len(hint))
