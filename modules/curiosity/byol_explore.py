"""BYOL-Explore (Guo et al., 2022): one loss trains the world model and is the curiosity."""

from ...datamodules.errors import given, require_within
from ..functional.masking import masked_mean
from ..functional.novelty import attribute_errors
from ..functional.prediction import centered, cosine_error, look_ahead, reachable
from ..networks.world_model import WorldModel
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise


class ByolExplore(LifelongNovelty):
    """Predicts the EMA encoder's embeddings of the next observations.

    Args:
        horizon: K, the number of steps predicted from each state.
        loss_weight: Of the cosine loss, beside the TD loss.
        center_targets: Subtract the batch's mean embedding, so that predicting a constant never pays.
        max_width: Of the open-loop GRU, which is otherwise as wide as the agent's.
    """

    def __init__(
        self,
        dimensions: Dimensions,
        horizon: int = 1,
        loss_weight: float = 0.01,
        center_targets: bool = True,
        max_width: int | None = None,
    ) -> None:
        super().__init__()
        require_within(1, horizon=horizon, **given(max_width=max_width))
        require_within(0, loss_weight=loss_weight)
        self.horizon = horizon
        self.loss_weight = loss_weight
        self.center_targets = center_targets
        width = min(dimensions.state, max_width or dimensions.state)
        self.world_model = WorldModel(dimensions.state, width, dimensions.embedding, dimensions.num_actions)

    def forward(self, rollout: Rollout) -> Surprise:
        target = centered(rollout.target_embedding, rollout.valid) if self.center_targets else rollout.target_embedding
        target, valid = look_ahead(target[:, 1:], self.horizon), reachable(rollout.valid, self.horizon)
        belief, actions = rollout.belief[:, :-1], look_ahead(rollout.action, self.horizon)
        prediction = self.world_model(belief.flatten(0, 1), actions.flatten(0, 1)).view(target.shape)
        errors = cosine_error(prediction, target)
        return Surprise(self.loss_weight * masked_mean(errors, valid), attribute_errors(errors.detach(), valid))
