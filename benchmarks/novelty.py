"""Whether the agent's bonuses tell new places from old, in Montezuma's Revenge or Venture.

python benchmarks/novelty.py --config atari-small --steps 200_000 --run_dir runs/novelty    # any flag of `fit`

It trains, and counts the run's visits to cells that it reads from RAM. Then it plays fresh steps without learning, and
ranks those in rare cells against those in common ones. A larger --steps continues the run, and its counts.
"""

import sys
from collections import Counter
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from scipy.stats import mannwhitneyu

from explore57.app.fit import FitCLI
from explore57.datamodules.envs.rooms import ROOM_BYTES, Rooms
from explore57.datamodules.steps import Steps, between
from explore57.modules.loss import unroll

PLAYER_BYTES = {"montezuma_revenge": (42, 43, 65), "venture": (85, 26)}  # x, y and any inventory (Anand et al., 2019)
CELL_SIDE = 8
MOST_FOR_RARE, LEAST_FOR_COMMON = 30, 200  # visits
FRESH_STEPS = 40_000


class Cells(Rooms):
    """A cell is a room, a square in it, and an inventory."""

    instances: ClassVar[list[Cells]] = []
    visits: ClassVar[Counter[tuple[int, ...]]] = Counter()

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.instances.append(self)

    def step(self, action: Any) -> Any:
        result = super().step(action)
        self.visits[self.cell()] += 1
        return result

    def player(self) -> list[int]:
        return [int(value) for value in self.ram()[[*PLAYER_BYTES[self.game]]]]

    def cell(self) -> tuple[int, ...]:
        x, y, *inventory = self.player()
        return int(self.ram()[ROOM_BYTES[self.game]]), x // CELL_SIDE, y // CELL_SIDE, *inventory


class Check(Callback):
    def __init__(self, cli: FitCLI) -> None:
        self.agent, self.data = cli.model, cli.datamodule

    def state_dict(self) -> dict[str, Any]:
        return {"visits": dict(Cells.visits)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        Cells.visits = Counter(state_dict["visits"])

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trained = Cells.visits.copy()
        count = FRESH_STEPS // (self.data.plan.num_envs * self.data.settings.sequence_length)
        windows = [self._play_a_window(trained) for _ in range(count)]
        Cells.visits = trained
        signals = {name: np.concatenate([window[name] for window in windows]) for name in windows[0]}
        visits = signals.pop("visits")
        rare, common = visits <= MOST_FOR_RARE, visits > LEAST_FOR_COMMON
        print(f"\n{len(trained)} cells visited. Fresh steps that moved: {rare.sum()} rare, {common.sum()} common.")
        for name, values in signals.items():
            auc = mannwhitneyu(values[rare], values[common]).statistic / (rare.sum() * common.sum())
            print(f"{name:<12} AUC {auc:.2f}, mean {values[rare].mean():.3g} against {values[common].mean():.3g}")

    @torch.no_grad()
    def _play_a_window(self, visits: Counter[tuple[int, ...]]) -> dict[str, Any]:
        """The signals of the steps on which the player moved: standing still is too easy to predict."""
        actor, agent = self.data.rounds.collectors[0].actor, self.agent
        games, played, labels = Cells.instances[-actor.envs.count :], [], []
        state = torch.tensor(actor.policy.recurrent_state(), dtype=torch.float32, device=agent.device)
        for _ in range(self.data.settings.sequence_length + 1):
            labels.append([(visits[game.cell()], *game.player()[:2]) for game in games])
            played.append(actor.step()[0])
        steps = Steps(*(torch.tensor(np.stack(field, 1), device=agent.device) for field in zip(*played, strict=True)))
        rollout, reached, label = unroll(agent, steps, state)[0], between(steps, 1), np.stack(labels, 1)
        surprise = agent.lifelong(rollout) if agent.lifelong else None
        signals = {"episodic": reached.novelty, "reward": agent.reward(reached, surprise).intrinsic}
        signals |= {"uncertainty": surprise.uncertainty} if surprise else {}
        moved = np.diff(label[..., 1:], axis=1).any(-1) & rollout.valid.cpu().numpy()
        return {"visits": label[:, 1:, 0][moved]} | {name: each.cpu().numpy()[moved] for name, each in signals.items()}


def main() -> None:
    own = "--data.wrappers=[novelty.Cells] --data.env_subprocesses=false --evaluation.episodes=0 --video.max_steps=0"
    cli = FitCLI([*sys.argv[1:], *own.split()])
    cli.trainer.callbacks.append(Check(cli))
    cli.fit()
    Cells.instances.clear()  # or ale-py reports them as leaked


if __name__ == "__main__":
    import novelty  # the run finds the wrapper under this name, and it must be the same class

    novelty.main()
