"""DrQ's changes to frames, which leave their meaning as it is."""

import torch
from torch import Tensor

MAX_SHIFT = 4
BRIGHTNESS_DEVIATION = 0.05


def augmented(frames: Tensor) -> Tensor:
    """Each of `frames` [N, height, width, channels] shifted, with its edges repeated, and brightened or dimmed."""
    for axis in (1, 2):
        size, shape = frames.shape[axis], [len(frames), 1, 1, 1]
        shifts = torch.randint(-MAX_SHIFT, MAX_SHIFT + 1, (len(frames), 1), device=frames.device)
        shape[axis] = size
        sources = (torch.arange(size, device=frames.device) + shifts).clamp(0, size - 1)
        frames = frames.gather(axis, sources.view(shape).expand_as(frames))
    noise = torch.randn(len(frames), 1, 1, 1, device=frames.device).clamp(-2, 2)
    return frames * (1 + BRIGHTNESS_DEVIATION * noise)
