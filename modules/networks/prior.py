"""Random prior functions (Osband et al., 2018): optimism about actions that were never tried."""

from dataclasses import replace

from torch import Tensor, nn
from torch.nn import functional

from ...datamodules.spec import EnvSpec
from .encoders import Encoder, EncoderInputs
from .sizes import NetworkSizes


class RandomPrior(nn.Module):
    """A frozen term of each arm's intrinsic values. Learning cancels it only where there is data."""

    def __init__(self, spec: EnvSpec, sizes: NetworkSizes, num_arms: int, scale: float) -> None:
        super().__init__()
        self.shape = (1, num_arms, spec.num_actions)
        self.scale = scale
        sizes = replace(sizes, embedding=num_arms * spec.num_actions)
        self.encoder = Encoder(EncoderInputs(spec.parts, sizes)).requires_grad_(False)

    def forward(self, observation: Tensor) -> Tensor:
        """[B, T, bytes] to [B, T, 2, arms, A], with zeros for the extrinsic values."""
        intrinsic = self.scale * self.encoder(observation).float().unflatten(-1, self.shape)
        return functional.pad(intrinsic, (0, 0, 0, 0, 1, 0))
