"""Ranks on one machine need no network: they meet through a file, and then talk over loopback."""

import os
import secrets
import sys
from pathlib import Path

from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed

JOB_VARIABLE = "EXPLORE57_JOB"
LAUNCHER_VARIABLES = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT", "MASTER_PORT")


def keep_on_loopback(trainer: Trainer, folder: Path) -> None:
    """torch's own meeting point listens on every interface, and looks up each peer's name."""
    strategy = trainer.strategy
    if not isinstance(strategy, DDPStrategy) or trainer.num_nodes > 1:
        return
    for backend in ("GLOO", "NCCL"):
        os.environ.setdefault(f"{backend}_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    if distributed.is_torchelastic_launched():  # its agent is the meeting point, and listens where the user said
        return

    assert strategy.cluster_environment is not None
    if not strategy.cluster_environment.creates_processes_externally:
        os.environ[JOB_VARIABLE] = secrets.token_hex(8)
        os.environ.setdefault("MASTER_PORT", "0")  # or Lightning would bind a socket to find a free one
    job = os.environ.get(JOB_VARIABLE) or "-".join(os.environ.get(name, "") for name in LAUNCHER_VARIABLES)
    meeting_point, set_up = folder / f".ranks-{job}", strategy.setup_distributed

    def set_up_through_the_file() -> None:
        folder.mkdir(parents=True, exist_ok=True)
        device = strategy.root_device
        store = distributed.FileStore(str(meeting_point), strategy.world_size)  # type: ignore[attr-defined]
        distributed.init_process_group(
            strategy.process_group_backend or ("nccl" if device.type == "cuda" else "gloo"),
            store=store,
            rank=strategy.global_rank,
            world_size=strategy.world_size,
            device_id=device if device.type == "cuda" else None,
        )
        set_up()

    vars(strategy)["setup_distributed"] = set_up_through_the_file
    for stale in set(folder.glob(".ranks-*")) - {meeting_point}:
        stale.unlink(missing_ok=True)
