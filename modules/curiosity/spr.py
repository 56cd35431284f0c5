"""Self-predictive representations (Schwarzer et al., 2020): a loss on the Q-network's encoder, and no bonus."""

import torch
from torch import Tensor, nn

from ...ranges import Count, Weight, checked
from ..functional.masking import masked_mean
from ..functional.prediction import cosine_error, look_ahead, reachable
from ..networks.encoders import Encoder
from ..networks.layers import convolve, perceptron, with_action
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

FLAT_HIDDEN = 128
MAX_SHIFT, BRIGHTNESS_DEVIATION = 4, 0.05


@checked
class Spr(LifelongNovelty):
    """Rolls the encoder's features forward by the actions, and predicts the EMA encoder's embeddings from them.

    Args:
        horizon: K. Every K-th state starts a prediction, so that each state is predicted once.
        loss_weight: The weight of the cosine loss, beside the TD loss.
        augment: Shift each frame of pixels at random, and change its brightness.
    """

    def __init__(
        self, dimensions: Dimensions, horizon: Count = 5, loss_weight: Weight = 0.01, augment: bool = True
    ) -> None:
        super().__init__()
        self.horizon, self.loss_weight, self.augment = horizon, loss_weight, augment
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


class Transition(nn.Module):
    """Two convolutions over a feature map and planes of the action; for features with no map, two plain layers."""

    def __init__(self, feature_shape: tuple[int, ...], num_actions: int) -> None:
        super().__init__()
        self.feature_shape, self.num_actions = feature_shape, num_actions
        size = feature_shape[-1]
        if len(feature_shape) == 1:
            self.layers = perceptron(size + num_actions, FLAT_HIDDEN, size)
        else:
            self.layers = nn.Sequential(
                nn.Conv2d(size + num_actions, size, 3, padding=1), nn.ReLU(), nn.Conv2d(size, size, 3, padding=1)
            )

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """The features [N, F] after `action` [N]."""
        if len(self.feature_shape) == 1:
            following: Tensor = self.layers(with_action(features, action, self.num_actions))
        else:
            planes = action[:, None, None].expand(-1, *self.feature_shape[:2])
            cells = with_action(features.unflatten(1, self.feature_shape), planes, self.num_actions)
            following = convolve(self.layers, cells)
        return following.relu()


def augmented(frames: Tensor) -> Tensor:
    """DrQ's augmentation: each of `frames` [N, height, width, channels] shifted, and brightened or dimmed."""
    for axis in (1, 2):
        size, shape = frames.shape[axis], [len(frames), 1, 1, 1]
        shifts = torch.randint(-MAX_SHIFT, MAX_SHIFT + 1, (len(frames), 1), device=frames.device)
        shape[axis] = size
        sources = (torch.arange(size, device=frames.device) + shifts).clamp(0, size - 1)
        frames = frames.gather(axis, sources.view(shape).expand_as(frames))
    noise = torch.randn(len(frames), 1, 1, 1, device=frames.device).clamp(-2, 2)
    return frames * (1 + BRIGHTNESS_DEVIATION * noise)
