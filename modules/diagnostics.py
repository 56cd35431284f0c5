"""The learner's curves, which say why a run is stuck while its score is still zero."""

import torch
from torch import Tensor
from torch.nn import functional

from .functional.masking import masked_mean
from .functional.novelty import embedding_overlap


@torch.no_grad()
def diagnose(
    *, losses: dict[str, Tensor], curiosity: dict[str, Tensor], terms: Tensor, embedding: Tensor, valid: Tensor
) -> dict[str, Tensor]:
    """Scalars by metric name.

    Args:
        curiosity: [B, T] each: the intrinsic `reward`, and what it is made of.
        terms: [B, T, 2] Q_e and beta * Q_i of the most curious arm, for the actions taken.
        embedding: [B, T + 1, E] the world model's targets.
    """
    per_step = {f"curiosity/{name}": values for name, values in curiosity.items()}
    per_step["curiosity/paying_share"] = curiosity["reward"] > 0
    per_step["values/extrinsic"], per_step["values/beta_times_intrinsic"] = terms.unbind(-1)
    means = masked_mean(torch.stack(list(per_step.values()), -1), valid.unsqueeze(-1), dim=(0, 1))
    mean_direction = functional.normalize(embedding.float(), dim=-1).mean((0, 1))
    return {
        **{f"loss/{name}": loss.detach() for name, loss in losses.items()},
        **dict(zip(per_step, means, strict=True)),
        "curiosity/embedding_variance": 1 - mean_direction.square().sum(),
        "curiosity/embedding_rank": 1 / embedding_overlap(embedding),
    }
