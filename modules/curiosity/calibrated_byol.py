"""A world model that also predicts its own error, so that what cannot be foreseen is no surprise."""

import torch
from torch import Tensor, nn

from ...ranges import Count, Weight, checked
from ..functional.masking import masked_mean
from ..functional.prediction import attribute_errors, cosine_error, direction, look_ahead, reachable
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

LEAST_EXPECTED_ERROR = 0.02  # or the rounding of a perfect prediction would count as a surprise
CALIBRATION_WEIGHT = 0.1


@checked
class CalibratedByol(LifelongNovelty):
    """BYOL-Explore's error, divided by the error that the model predicts for itself.

    Args:
        horizon: K, the number of steps predicted from each state.
        loss_weight: The weight of the world model's loss, beside the TD loss.
        hidden: The width of the world model.
        noise_aversion: Discounts noisy steps: r_i *= min(1, (expected error / typical error) ** -noise_aversion).
    """

    def __init__(
        self,
        dimensions: Dimensions,
        horizon: Count = 1,
        loss_weight: Weight = 0.01,
        hidden: Count = 128,
        noise_aversion: Weight = 0.5,
    ) -> None:
        super().__init__()
        self.horizon, self.loss_weight, self.noise_aversion = horizon, loss_weight, noise_aversion
        self.world_model = CalibratedWorldModel(
            dimensions.state + dimensions.embedding, hidden, dimensions.embedding, dimensions.num_actions, horizon
        )

    def forward(self, rollout: Rollout) -> Surprise:
        target, valid = rollout.target_embedding - rollout.target_mean, reachable(rollout.valid, self.horizon)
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


class CalibratedWorldModel(nn.Module):
    """Predicts the embeddings ahead, and how far off it will be. Actions scale and shift its hidden layer."""

    FIRST_EXPECTED_ERROR = 0.4

    def __init__(self, input_size: int, hidden_size: int, embedding_size: int, num_actions: int, horizon: int) -> None:
        super().__init__()
        self.entries = nn.ModuleList(nn.Linear(hidden_size if k else input_size, hidden_size) for k in range(horizon))
        self.modulation = nn.Embedding(num_actions, 2 * hidden_size)
        self.output = nn.Linear(hidden_size, 2 + embedding_size)

    def forward(self, features: Tensor, current: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Embeddings [..., K, E] and expected errors [..., K] after `actions` [..., K], from the unit `current` one."""
        hidden = []
        for entry, modulation in zip(self.entries, (self.modulation(actions) / 2).unbind(-2), strict=True):
            scale, shift = modulation.chunk(2, dim=-1)
            features = torch.addcmul(shift, entry(features), 1 + scale).relu()
            hidden.append(features)
        output = self.output(torch.stack(hidden, dim=-2)).float()
        kept, log_error, change = output[..., :1], output[..., 1], output[..., 2:]
        # With a copy of the present at hand, it soon predicts exactly that an action does nothing.
        prediction = 2 * kept.sigmoid() * current.unsqueeze(-2) + change / current.shape[-1] ** 0.5
        return prediction, self.FIRST_EXPECTED_ERROR * log_error.exp()
