"""BYOL-Explore's error, measured against the error that the world model itself expected."""

import torch

from ...datamodules.errors import require_within
from ..functional.masking import masked_mean
from ..functional.novelty import attribute_errors
from ..functional.prediction import centered, cosine_error, direction, look_ahead, reachable
from ..networks.world_model import CalibratedWorldModel
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

LEAST_EXPECTED_ERROR = 0.02  # or the rounding of a perfect prediction would count as a surprise
CALIBRATION_WEIGHT = 0.1


class CalibratedByol(LifelongNovelty):
    """Pays for a door that opens against all experience, and not for a view that nobody could foresee.

    Args:
        horizon: K, the number of steps predicted from each state.
        loss_weight: Of the world model's loss, beside the TD loss.
        hidden: The width of the world model.
        noise_aversion: A step whose expected error is n times the usual earns n to the minus this of its bonus.
    """

    def __init__(
        self,
        dimensions: Dimensions,
        horizon: int = 1,
        loss_weight: float = 0.01,
        hidden: int = 128,
        noise_aversion: float = 0.5,
    ) -> None:
        super().__init__()
        require_within(1, horizon=horizon, hidden=hidden)
        require_within(0, loss_weight=loss_weight, noise_aversion=noise_aversion)
        self.horizon = horizon
        self.loss_weight = loss_weight
        self.noise_aversion = noise_aversion
        self.world_model = CalibratedWorldModel(
            dimensions.state + dimensions.embedding, hidden, dimensions.embedding, dimensions.num_actions, horizon
        )

    def forward(self, rollout: Rollout) -> Surprise:
        target, valid = centered(rollout.target_embedding, rollout.valid), reachable(rollout.valid, self.horizon)
        features = torch.cat([rollout.belief, rollout.embedding], dim=-1)[:, :-1]
        actions = look_ahead(rollout.action, self.horizon)
        prediction, expected = self.world_model(features, direction(target[:, :-1]), actions)
        errors = cosine_error(prediction, look_ahead(target[:, 1:], self.horizon))

        expected = expected + LEAST_EXPECTED_ERROR
        ratios = errors.detach() / expected
        calibration = ratios + expected.log()  # least where `expected` is the mean error
        loss = masked_mean(errors + CALIBRATION_WEIGHT * calibration, valid)
        # The usual error is a harmonic mean, which stays low even when most of the batch is noise.
        precision = expected[..., 0].detach().reciprocal()
        trust = (precision / masked_mean(precision, rollout.valid)).clamp(max=1) ** self.noise_aversion
        return Surprise(self.loss_weight * loss, attribute_errors(ratios.detach(), valid), trust)
