"""Compares the memory that `fit` estimates for a space, by which it refuses large ones, with what it then takes.

python benchmarks/memory.py
"""

import multiprocessing
import resource
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from gymnasium import spaces
from timing import scratch_folder

CASES: dict[str, tuple[gym.Space[Any], int, int]] = {  # the observations, the actions, and the batch size
    "480 x 640 colour frames": (spaces.Box(0, 255, (480, 640, 3), np.uint8), 4, 8),
    "84 x 84 grey frames, batch 256": (spaces.Box(0, 255, (84, 84), np.uint8), 4, 256),
    "21 x 79 map of 6,000 symbols": (spaces.Box(0, 5999, (21, 79), np.int16), 4, 64),
    "1,024 actions, batch 256": (spaces.Discrete(9), 1024, 256),
}


class Still(gym.Env[Any, Any]):
    def __init__(self, case: str) -> None:
        self.observation_space, self.action_space = CASES[case][0], spaces.Discrete(CASES[case][1])
        self._observation = np.zeros_like(self.observation_space.sample())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._observation.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._observation.copy(), 0.0, False, False, {}


def measure(case: str) -> None:
    from explore57.app.fit import FitCLI

    gym.register("Still-v0", lambda: Still(case))
    flags = ["--data.env=Still-v0", f"--data.batch_size={CASES[case][2]}", "--data.warmup=480", "--steps=8000"]
    flags += ["--trainer.max_steps=3", "--evaluation.episodes=0", "--video.max_steps=0"]
    with scratch_folder() as folder:
        cli = FitCLI([*flags, f"--run_dir={folder}/run", "--trainer.enable_progress_bar=false"])
        before, plan = psutil.Process().memory_info().rss, cli.datamodule.plan
        cli.fit()
    taken = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    estimate = plan.fixed_bytes + plan.settings.batch_size * plan.sequence_bytes
    print(f"{case}: estimated {estimate / 1e9:.2f} GB, took {taken / 1e9:.2f} GB")


if __name__ == "__main__":
    for name in CASES:  # a process each, for its peak
        (process := multiprocessing.get_context("spawn").Process(target=measure, args=(name,))).start()
        process.join()
