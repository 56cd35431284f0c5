"""BYOL-Explore (Guo et al., 2022): one loss trains the world model and is the curiosity."""

import torch
from torch import Tensor, nn

from ...ranges import Count, Weight, checked
from ..functional.masking import masked_mean
from ..functional.prediction import attribute_errors, cosine_error, look_ahead, reachable
from ..networks.gru import Recurrence
from ..networks.layers import one_hot, perceptron
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise


@checked
class ByolExplore(LifelongNovelty):
    """Predicts the EMA encoder's embeddings of the next observations.

    Args:
        horizon: K, the number of steps predicted from each state.
        loss_weight: The weight of the cosine loss, beside the TD loss.
        center_targets: Subtract the batch's mean embedding, so that predicting a constant never pays.
        max_width: The largest width of the open-loop GRU, which is otherwise as wide as the agent's.
    """

    def __init__(
        self,
        dimensions: Dimensions,
        horizon: Count = 1,
        loss_weight: Weight = 0.01,
        center_targets: bool = True,
        max_width: Count | None = None,
    ) -> None:
        super().__init__()
        self.horizon, self.loss_weight, self.center_targets = horizon, loss_weight, center_targets
        width = min(dimensions.state, max_width or dimensions.state)
        self.world_model = WorldModel(dimensions.state, width, dimensions.embedding, dimensions.num_actions)

    def forward(self, rollout: Rollout) -> Surprise:
        target = rollout.target_embedding - rollout.target_mean if self.center_targets else rollout.target_embedding
        target, valid = look_ahead(target[:, 1:], self.horizon), reachable(rollout.valid, self.horizon)
        belief, actions = rollout.belief[:, :-1], look_ahead(rollout.action, self.horizon)
        prediction = self.world_model(belief.flatten(0, 1), actions.flatten(0, 1)).view(target.shape)
        errors = cosine_error(prediction, target)
        return Surprise(self.loss_weight * masked_mean(errors, valid), attribute_errors(errors.detach(), valid))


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
        inputs = self.action_projection(one_hot(actions, self.num_actions).to(belief.dtype))
        start = self.entry(belief).to(belief.dtype)
        prediction: Tensor = self.predictor(self.recurrence(inputs, start, torch.zeros_like(actions).bool()))
        return prediction
