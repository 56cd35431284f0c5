"""SPR's model of one step, on an encoder's features."""

from torch import Tensor, nn

from .layers import convolve, perceptron, with_action

FLAT_HIDDEN = 128


class Transition(nn.Module):
    """Two convolutions over a feature map and planes of the action; for features with no map, two plain layers."""

    def __init__(self, feature_shape: tuple[int, ...], num_actions: int) -> None:
        super().__init__()
        self.feature_shape = feature_shape
        self.num_actions = num_actions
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
