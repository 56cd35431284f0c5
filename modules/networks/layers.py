"""Small pieces that many networks share."""

import torch
from torch import Tensor, nn


def perceptron(input_size: int, hidden_size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_size, hidden_size), nn.ReLU(inplace=True), nn.Linear(hidden_size, output_size))


def compute_dtype(device: torch.device, plain: torch.dtype) -> torch.dtype:
    """The type in which matrices are multiplied here: autocast's, or else `plain`."""
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else plain


def as_floats(values: Tensor) -> Tensor:
    """In the type in which matrices are multiplied."""
    if values.is_cpu and values.dtype == torch.uint8:
        values = values.short()  # torch converts unsigned bytes one at a time, which takes eight times as long
    return values.to(compute_dtype(values.device, torch.float32))


def one_hot(action: Tensor, num_actions: int) -> Tensor:
    return action.unsqueeze(-1) == torch.arange(num_actions, device=action.device)


def with_action(features: Tensor, action: Tensor, num_actions: int) -> Tensor:
    return torch.cat([features, one_hot(action, num_actions).to(features.dtype)], dim=-1)


def convolve(layers: nn.Module, images: Tensor) -> Tensor:
    """[N, height, width, channels] to [N, features]. Channels stay last in memory, so nothing is copied."""
    features: Tensor = layers(images.permute(0, 3, 1, 2))
    return features.permute(0, 2, 3, 1).flatten(1)
