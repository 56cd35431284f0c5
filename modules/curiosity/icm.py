"""The intrinsic curiosity module (Pathak et al., 2017): a forward model's error, in features that actions change."""

import torch

from ..functional.masking import masked_mean
from ..functional.prediction import action_loss
from ..networks.layers import perceptron, with_action
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

INVERSE_WEIGHT, FORWARD_WEIGHT = 0.8, 0.2
HIDDEN = 256


class Icm(LifelongNovelty):
    """Its own encoder learns only from telling the action between two states."""

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__()
        self.num_actions = dimensions.num_actions
        self.encoder = dimensions.new_encoder()
        self.inverse_model = perceptron(2 * dimensions.embedding, HIDDEN, dimensions.num_actions)
        self.forward_model = perceptron(dimensions.embedding + dimensions.num_actions, HIDDEN, dimensions.embedding)

    def forward(self, rollout: Rollout) -> Surprise:
        features = self.encoder(rollout.observation)
        before, after = features[:, :-1], features[:, 1:]
        logits = self.inverse_model(torch.cat([before, after], dim=-1))
        prediction = self.forward_model(with_action(before.detach(), rollout.action, self.num_actions))
        errors = (prediction.float() - after.detach()).square().mean(-1)
        inverse_loss = action_loss(logits, rollout.action, rollout.valid)
        loss = INVERSE_WEIGHT * inverse_loss + FORWARD_WEIGHT * masked_mean(errors, rollout.valid)
        return Surprise(loss, errors.detach())
