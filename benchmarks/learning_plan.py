"""The runs behind the learning results: which agent meets which task, for how long, and how often."""

from typing import NamedTuple

EVALUATION_STEPS = 10_000
HOLD_STEPS = 30_000  # that the default agent trains on after solving, to show whether it stays solved


class Task(NamedTuple):
    flags: str
    target: int  # steps
    control_budget: int  # steps for every agent but the default one
    solving_return: float | None = None  # where success is no measure


def minigrid(level: str) -> str:
    return f"--config minigrid --data.env MiniGrid-{level}-v0"


def deep_sea(size: int) -> str:
    return f'--config deep-sea --data.env_kwargs {{"size":{size}}}'


TASKS = {
    "DoorKey-8x8": Task(minigrid("DoorKey-8x8"), 60_000, 100_000),
    "MultiRoom-N4-S5": Task(minigrid("MultiRoom-N4-S5"), 100_000, 100_000),
    "KeyCorridorS3R3": Task(minigrid("KeyCorridorS3R3"), 200_000, 150_000),
    "MultiRoom-N6": Task(minigrid("MultiRoom-N6"), 1_000_000, 200_000),
    "ObstructedMaze-2Dlh": Task(minigrid("ObstructedMaze-2Dlh"), 3_000_000, 250_000),
    "DeepSea-20": Task(deep_sea(20), 60_000, 100_000),
    "DeepSea-30": Task(deep_sea(30), 300_000, 100_000),
    "MemoryS7": Task(minigrid("MemoryS7"), 100_000, 100_000),
    "Maze-1": Task("--data.env tasks:Maze-v0", 100_000, 100_000),
    "Maze-10000": Task('--data.env tasks:Maze-v0 --data.env_kwargs {"reward":10000}', 100_000, 100_000),
    "Lock": Task("--data.env tasks:Lock-v0", 100_000, 100_000),
    "CartPole": Task("--data.env CartPole-v1", 200_000, 200_000, solving_return=475),
    "MountainCar": Task("--data.env MountainCar-v0", 200_000, 200_000, solving_return=-120),
    "Acrobot": Task("--data.env Acrobot-v1", 200_000, 200_000, solving_return=-100),
}

AGENTS = {
    "default": "",
    "no-bonus": "--config no-bonus",
    "byol-explore": "--config byol-explore",
    "episodic": "--model.intrinsic_scale 0.1 --model.lifelong null --model.family.prior_scale 0",
    "horizon-8": "--model.lifelong.horizon 8",
    "unprioritised": "--model.normalization.threshold none",
    "no-repeat-penalty": "--model.repeat_penalty 0",
    "no-advantage-learning": "--model.backup.advantage_learning 0",
    "adam": "--model.optimizer adam --model.learning_rate 6e-4",
    "no-win-bonus": "--model.win_bonus 0",
    "no-prior": "--model.family.prior_scale 0",
    "prior-alone": "--model.lifelong null --model.episodic none",
}

SPARSE = [name for name, task in TASKS.items() if task.solving_return is None]
ABLATED = ["DoorKey-8x8", "MultiRoom-N4-S5", "KeyCorridorS3R3", "DeepSea-20"]
ONE_CHANGE = ["horizon-8", "unprioritised", "no-repeat-penalty", "no-advantage-learning", "adam", "no-win-bonus"]
SEEDS = {
    **{(task, "default"): 5 for task in TASKS},
    **{(task, "no-bonus"): 1 for task in SPARSE},
    **{(task, agent): 3 for task in ABLATED for agent in ("byol-explore", "episodic")},
    **{("MultiRoom-N4-S5", agent): 3 for agent in ONE_CHANGE},
    **{("DeepSea-20", agent): 3 for agent in ("no-prior", "prior-alone")},
}


class Run(NamedTuple):
    task: str
    agent: str
    seed: int

    def __str__(self) -> str:
        return f"{self.task}/{self.agent}/{self.seed}"


RUNS = [Run(task, agent, seed) for (task, agent), seeds in SEEDS.items() for seed in range(seeds)]
