"""Statistics of finished episodes, pooled over ranks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric

from ..datamodules.steps import Episode


class EpisodeMetrics(Metric):
    """Sums by arm, so that ranks weigh in by their number of episodes, none included."""

    full_state_update = False
    totals: Tensor  # [arms, 4]: episodes, return, successes, length

    def __init__(self, num_arms: int, device: torch.device) -> None:
        super().__init__()
        self.add_state("totals", torch.zeros(num_arms, 4, dtype=torch.float64), dist_reduce_fx="sum")
        self.to(device)
        self.update([])  # torchmetrics warns on a rank that computes without an update

    def update(self, episodes: Sequence[Episode]) -> None:
        if episodes:
            rows = self.totals.new_tensor([(1, each.score, each.score > 0, each.length) for each in episodes])
            self.totals.index_add_(0, torch.tensor([each.arm for each in episodes], device=self.device), rows)

    def compute(self) -> Tensor:
        return self.totals.clone()

    def overall(self) -> dict[str, float]:
        """Empty while there is no episode."""
        count, score, successes, length = self.compute().sum(0).tolist()
        if not count:
            return {}
        means = {"return_mean": score, "success_rate": successes, "length_mean": length}
        return {"episodes": count} | {name: total / count for name, total in means.items()}

    def by_arm(self) -> dict[str, float]:
        totals = self.compute()
        metrics = {}
        for arm, (count, score, _, _) in enumerate(totals.tolist()):
            if count:
                metrics[f"train_arms/return_{arm}"] = score / count
            if totals[:, 0].any():
                metrics[f"train_arms/share_{arm}"] = count / float(totals[:, 0].sum())
        return metrics
