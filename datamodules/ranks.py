"""This process's place among the DDP ranks, and its share of the machine."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Ranks:
    index: int = 0
    count: int = 1
    on_this_node: int = 1
    device: torch.device = torch.device("cpu")

    @property
    def cores(self) -> int:
        usable = os.process_cpu_count() or 1
        if os.environ.get("SLURM_NTASKS_PER_NODE") == str(self.on_this_node) and "SLURM_CPUS_PER_TASK" in os.environ:
            return min(usable, int(os.environ["SLURM_CPUS_PER_TASK"]))  # SLURM has dealt them out already
        return max(1, usable // self.on_this_node)

    def share(self, total: int) -> range:
        """This rank's indices out of `total`, dealt in turn so that each rank gets some of every kind."""
        return range(self.index, total, self.count)

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value, in rank order. All ranks must call it together."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def sum(self, values: Tensor) -> Tensor:
        """Unlike Lightning's `reduce`, it has no barrier, so the host need not wait for the GPU."""
        if self.count > 1:
            distributed.all_reduce(values := values.to(self.device, copy=True))
        return values

    def totals(self, *values: float) -> list[float]:
        return self.sum(torch.tensor(values, dtype=torch.float64)).tolist()
