"""BYOL-Explore (Guo et al., 2022): one loss trains the world model and is the curiosity."""

from torch import Tensor
from torch.nn import functional

from ...datamodules.errors import require_within
from ..functional.masking import masked_mean
from ..functional.novelty import attribute_errors
from ..networks.world_model import WorldModel
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise


class ByolExplore(LifelongNovelty):
    """Predicts the EMA encoder's embeddings of the next observations.

    Args:
        horizon: K, the number of steps predicted from each state.
        loss_weight: Of the cosine loss, beside the TD loss.
        center_targets: Subtract the batch's mean embedding, so that predicting a constant never pays.
    """

    def __init__(
        self, dimensions: Dimensions, horizon: int = 1, loss_weight: float = 0.01, center_targets: bool = True
    ) -> None:
        super().__init__()
        require_within(1, horizon=horizon)
        require_within(0, loss_weight=loss_weight)
        self.horizon = horizon
        self.loss_weight = loss_weight
        self.center_targets = center_targets
        self.world_model = WorldModel(dimensions.state, dimensions.embedding, dimensions.num_actions)

    def forward(self, rollout: Rollout) -> Surprise:
        target = rollout.target_embedding[:, 1:].float()
        if self.center_targets:
            target = target - masked_mean(target, rollout.valid.unsqueeze(-1), dim=(0, 1))
        target = self._ahead(functional.normalize(target, dim=-1))
        valid = self._ahead(rollout.valid).cummin(dim=2).values

        belief, actions = rollout.belief[:, :-1], self._ahead(rollout.action)
        prediction = self.world_model(belief.flatten(0, 1), actions.flatten(0, 1)).view(target.shape)
        errors = 2 - 2 * (functional.normalize(prediction.float(), dim=-1) * target).sum(-1)
        return Surprise(self.loss_weight * masked_mean(errors, valid), attribute_errors(errors.detach(), valid))

    def _ahead(self, steps: Tensor) -> Tensor:
        """[B, T, ...] to [B, T, K, ...]: each step and those after it, with zeros past the window."""
        padding = (0, 0) * (steps.ndim - 2) + (0, self.horizon - 1)
        return functional.pad(steps, padding).unfold(1, self.horizon, 1).movedim(-1, 2)
