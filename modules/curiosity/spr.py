"""Self-predictive representations (Schwarzer et al., 2020): a loss on the Q-network's encoder, and no bonus."""

import torch
from torch import Tensor, nn

from ...datamodules.errors import require_within
from ..functional.augmentation import augmented
from ..functional.masking import masked_mean
from ..functional.prediction import cosine_error, look_ahead, reachable
from ..networks.encoders import Encoder
from ..networks.transition import Transition
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise


class Spr(LifelongNovelty):
    """Rolls the encoder's features forward by the actions, and predicts the EMA encoder's embeddings from them.

    Args:
        horizon: K. Every K-th state starts a prediction, so that each state is predicted once.
        loss_weight: Of the cosine loss, beside the TD loss.
        augment: Shift each frame of pixels at random, and change its brightness.
    """

    def __init__(
        self, dimensions: Dimensions, horizon: int = 5, loss_weight: float = 0.01, augment: bool = True
    ) -> None:
        super().__init__()
        require_within(1, horizon=horizon)
        require_within(0, loss_weight=loss_weight)
        self.horizon = horizon
        self.loss_weight = loss_weight
        self.augment = augment
        self.transition = Transition(dimensions.new_encoder().feature_shape, dimensions.num_actions)
        self.predictor = nn.Linear(dimensions.embedding, dimensions.embedding)

    def forward(self, rollout: Rollout) -> Surprise:
        starts, encoder, target_encoder = slice(None, None, self.horizon), rollout.encoder, rollout.target_encoder
        target = target_encoder.embed(self._views(target_encoder, rollout.observation[:, 1:]))
        target = look_ahead(target.unflatten(0, rollout.valid.shape), self.horizon)[:, starts]

        features = encoder.features(self._views(encoder, rollout.observation[:, :-1][:, starts]))
        futures = []
        for action in look_ahead(rollout.action, self.horizon)[:, starts].flatten(0, 1).unbind(1):
            features = self.transition(features, action)
            futures.append(features)
        prediction = self.predictor(encoder.join(torch.stack(futures, dim=1))).view(target.shape)
        loss = masked_mean(cosine_error(prediction, target), reachable(rollout.valid, self.horizon)[:, starts])
        return Surprise(self.loss_weight * loss, torch.zeros_like(rollout.valid, dtype=torch.float32))

    def _views(self, encoder: Encoder, observation: Tensor) -> list[Tensor]:
        return [
            augmented(values) if self.augment and part.kind == "pixels" else values
            for part, values in zip(encoder.parts, encoder.decode(observation), strict=True)
        ]
