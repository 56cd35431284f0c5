"""Statistics of finished episodes, pooled over ranks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric

from ..datamodules.envs.crafter import crafter_score
from ..datamodules.module import IterableDataModule
from ..datamodules.steps import Episode, InfoSums


class EpisodeMetrics(Metric):
    """Sums by arm, so that ranks weigh in by their number of episodes, none included."""

    full_state_update = False
    totals: Tensor  # [arms, 5]: episodes, return, length, successes, episodes with a notion of success

    def __init__(self, data: IterableDataModule) -> None:
        super().__init__()
        self._ranks, self._env, self._infos = data.ranks, data.settings.env, InfoSums()
        self.add_state("totals", torch.zeros(data.bandit.num_arms, 5, dtype=torch.float64), dist_reduce_fx="sum")
        self.to(data.ranks.device)
        self.update([])  # torchmetrics warns on a rank that computes without an update

    def update(self, episodes: Sequence[Episode]) -> None:
        if episodes:
            rows = [
                (1, each.score, each.length, bool(each.is_success), each.is_success is not None) for each in episodes
            ]
            arms = torch.tensor([each.arm for each in episodes], device=self.device)
            self.totals.index_add_(0, arms, self.totals.new_tensor(rows))
            self._infos.add(episodes)

    def compute(self) -> Tensor:
        return self.totals.clone()

    def overall(self) -> dict[str, float]:
        """Empty while there is no episode. Where only some episodes report their success, the others have failed."""
        count, score, length, successes, judged = self.compute().sum(0).tolist()
        if not count:
            return {}
        sums = {"return_mean": score, **({"success_rate": successes} if judged else {}), "length_mean": length}
        info = InfoSums.means(*self._ranks.gather(self._infos))
        means = {name: total / count for name, total in sums.items()} | crafter_score(self._env, info)
        return {"episodes": count} | means | {f"info/{name}": mean for name, mean in info.items()}

    def by_arm(self) -> dict[str, float]:
        totals = self.compute()
        metrics = {}
        for arm, (count, score, *_) in enumerate(totals.tolist()):
            if count:
                metrics[f"train_arms/return_{arm}"] = score / count
            if totals[:, 0].any():
                metrics[f"train_arms/share_{arm}"] = count / float(totals[:, 0].sum())
        return metrics
