"""The fast path for the hardware at hand."""

import os
import sys
import warnings
from typing import Any

import torch
from lightning.pytorch.strategies import DDPStrategy

from ..datamodules.spec import EnvSpec


def has_fast_bf16(accelerator: str) -> bool:
    if accelerator == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def trainer_settings(chosen: dict[str, Any], spec: EnvSpec) -> dict[str, Any]:
    """What to pass the Trainer in place of the settings that were left on automatic."""
    accelerator = chosen["accelerator"]
    if accelerator == "auto":
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    settings: dict[str, Any] = {"accelerator": accelerator}
    if chosen["precision"] is None:
        # Without convolutions over pixels the products are too small to repay the casts.
        settings["precision"] = "bf16-mixed" if spec.has_pixels and has_fast_bf16(accelerator) else "32-true"
    is_single = str(chosen["devices"]) == "1" and chosen["num_nodes"] == 1
    if chosen["strategy"] == "ddp" or (chosen["strategy"] == "auto" and not is_single):
        # Every rank updates its buffers from the same reduced statistics, so none needs sending.
        warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")  # torch 2.11 has no other way
        settings["strategy"] = DDPStrategy(broadcast_buffers=False, gradient_as_bucket_view=True)
    return settings


def set_threads(device: torch.device, spec: EnvSpec, cores: int) -> None:
    """Threads pay only for convolutions on the CPU; elsewhere they spin on cores that have other work."""
    if device.type == "cuda":
        sys.setswitchinterval(2e-4)  # Python's 5 ms would let the learner hold up several acting steps
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(cores if device.type == "cpu" and spec.has_pixels else 1)
