"""MEME's normalisation of TD errors: each head and arm learns as hard as any other, whatever its values' size."""

import torch
from torch import Tensor, nn

RATE = 0.02  # of the moving mean square, in each update
LEAST_MEAN_SQUARE = 1e-5  # a head that has seen no reward has no error at all
TYPICAL_LOSS = 0.002  # of a head, beside the losses that shape the embedding


class TdScale(nn.Module):
    """Applying it changes nothing: only the reward-statistics callback calls `update`."""

    mean_square: Tensor  # [2, arms]

    def __init__(self, num_arms: int) -> None:
        super().__init__()
        self.register_buffer("mean_square", torch.zeros(2, num_arms))

    def forward(self, mean_square: Tensor) -> Tensor:
        """The factor [2, arms] on a batch's TD errors, which have this `mean_square`."""
        # The batch's own bounds the step that a first reward takes.
        return (TYPICAL_LOSS / self.mean_square.maximum(mean_square / 4).clamp(min=LEAST_MEAN_SQUARE)).sqrt()

    def update(self, mean_square: Tensor) -> None:
        self.mean_square.lerp_(mean_square, RATE)
