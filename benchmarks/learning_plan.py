"""The runs behind the learning results: which method meets which task, for how long, and how often."""

from typing import NamedTuple

from explore57.app.run_directory import seed_folder

EVALUATION_STEPS = 10_000
HOLD_STEPS = 20_000  # that the default agent trains on after solving
FIRST_SEED = 105  # those below it have served for tuning


class Task(NamedTuple):
    flags: str
    budget: int  # steps
    seeds: int  # of the default agent
    solving_return: float | None = None  # where success is no measure


def minigrid(level: str) -> str:
    return f"--data.env MiniGrid-{level}-v0"


def deep_sea(size: int) -> str:
    return f"--data.env DeepSea-v0 --data.env_kwargs.size {size}"


TWELVE_ROOMS = minigrid("MultiRoom-N6") + ' --data.env_kwargs {"minNumRooms":12,"maxNumRooms":12,"maxRoomSize":10}'

TASKS = {
    "DoorKey-8x8": Task(minigrid("DoorKey-8x8"), 120_000, 3),
    "KeyCorridorS3R3": Task(minigrid("KeyCorridorS3R3"), 120_000, 3),
    "ObstructedMaze-2Dlh": Task(minigrid("ObstructedMaze-2Dlh"), 200_000, 3),
    "KeyCorridor-Clock": Task("--data.env distractions:Clock-v0", 120_000, 3),
    "KeyCorridor-Noise": Task("--data.env distractions:Noise-v0", 120_000, 3),
    "KeyCorridor-Pixels": Task("--data.env distractions:Pixels-v0", 120_000, 1),
    "NoisyTv": Task("--data.env tasks:NoisyTv-v0", 120_000, 3),
    "DeepSea-30": Task(deep_sea(30), 200_000, 3),
    "DeepSea-50": Task(deep_sea(50), 400_000, 1),
    "DoorKey-16x16": Task(minigrid("DoorKey-16x16"), 120_000, 1),
    "KeyCorridorS6R3": Task(minigrid("KeyCorridorS6R3"), 400_000, 1),
    "MultiRoom-N4-S5": Task(minigrid("MultiRoom-N4-S5"), 120_000, 1),
    "MultiRoom-N12-S10": Task(TWELVE_ROOMS, 800_000, 1),
    "ObstructedMaze-Full": Task("--data.env MiniGrid-ObstructedMaze-Full-v1", 5_000_000, 1),
    "MemoryS7": Task(minigrid("MemoryS7"), 120_000, 1),
    "CartPole": Task("--data.env CartPole-v1", 100_000, 1, solving_return=475),
    "MountainCar": Task("--data.env MountainCar-v0", 100_000, 1, solving_return=-120),
    "Acrobot": Task("--data.env Acrobot-v1", 100_000, 1, solving_return=-100),
}

METHODS = {
    "default": "",
    "no-world-model-bonus": "--model.lifelong ablations.WithoutBonus",
}

SEEDS = {
    **{(name, "default"): task.seeds for name, task in TASKS.items()},
    **{(task, "no-world-model-bonus"): 1 for task in ("ObstructedMaze-2Dlh", "DeepSea-30", "KeyCorridorS6R3")},
}


class Planned(NamedTuple):
    task: str
    method: str
    seed: int

    @property
    def flags(self) -> str:
        return f"{TASKS[self.task].flags} {METHODS[self.method]} --seed_everything {self.seed}"

    def __str__(self) -> str:
        return f"{self.task}/{self.method}/{seed_folder(self.seed)}"


RUNS = [Planned(task, method, FIRST_SEED + seed) for (task, method), seeds in SEEDS.items() for seed in range(seeds)]
