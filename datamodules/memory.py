"""How much memory a rank may fill, and the refusal of sizes beyond it."""

from pathlib import Path
from typing import NamedTuple

import psutil

from ..errors import InputError

HEADROOM = 0.8  # saving copies the new chunks, and allocators waste some
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


class Footprint(NamedTuple):
    """What the agent needs in order to train."""

    state_size: int
    step_bytes: int = 0  # for each step of a batch
    fixed_bytes: int = 0  # beyond what it holds already


def memory_limit() -> int:
    """The machine's memory, or the tightest limit of a container or a job around this process."""
    limits = [psutil.virtual_memory().total]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in (own, *own.parents):
            files = (CGROUPS / group / "memory.max", CGROUPS / "memory" / group / "memory.limit_in_bytes")
            limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min(limits)


def spare_bytes(ranks_on_this_node: int) -> float:
    return HEADROOM * max(0, memory_limit() / ranks_on_this_node - psutil.Process().memory_info().rss)


def require_fit(name: str, count: int, bytes_each: float, spare: float) -> None:
    if count * bytes_each > spare:
        raise InputError(
            f"{name} {count:,} needs {count * bytes_each / 1e9:,.1f} GB, and {spare / 1e9:,.1f} GB are spare: "
            f"{int(spare / bytes_each):,} would fit"
        )
