"""The fast path for the hardware at hand."""

import os
import sys
import warnings
from typing import Any

import torch
from lightning.pytorch.strategies import DDPStrategy

from ..datamodules.ranks import Ranks
from ..datamodules.spec import EnvSpec
from ..errors import require

STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false")


def has_fast_bf16(accelerator: str) -> bool:
    if accelerator == "cpu":
        return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def trainer_settings(chosen: dict[str, Any], spec: EnvSpec) -> dict[str, Any]:
    """What to pass the Trainer in place of the settings that were left on automatic."""
    accelerator = chosen["accelerator"]
    if accelerator == "auto":
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    settings: dict[str, Any] = {"accelerator": accelerator}
    if chosen["precision"] is None:
        # Without convolutions over pixels the matmuls are too small to repay the casts.
        settings["precision"] = "bf16-mixed" if spec.has_pixels and has_fast_bf16(accelerator) else "32-true"
    require(
        not isinstance(chosen["strategy"], str) or chosen["strategy"] in STRATEGIES,
        f"trainer.strategy must be one of {', '.join(STRATEGIES)}",
    )
    is_single = str(chosen["devices"]) == "1" and chosen["num_nodes"] == 1
    if chosen["strategy"] == "ddp" or (chosen["strategy"] == "auto" and not is_single):
        # Every rank updates its buffers from the same reduced statistics, so none needs sending.
        warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")  # torch 2.11 has no other way
        settings["strategy"] = DDPStrategy(broadcast_buffers=False, gradient_as_bucket_view=True)
    return settings


def set_threads(ranks: Ranks, spec: EnvSpec) -> None:
    """Threads pay only for convolutions on the CPU; elsewhere they spin on cores that have other work."""
    if ranks.device.type == "cuda":
        sys.setswitchinterval(2e-4)  # Python's 5 ms would let the learner hold up several acting steps
    chosen = os.environ.get("OMP_NUM_THREADS")
    if not chosen or (chosen == "1" and "TORCHELASTIC_RUN_ID" in os.environ):  # that is torchrun's default
        torch.set_num_threads(ranks.cores if ranks.device.type == "cpu" and spec.has_pixels else 1)
        if ranks.count > 1:  # or Lightning's launcher would set its own number, here and in the other ranks
            os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())
