"""The runs behind the learning results: which method meets which task, for how long, and how often."""

from typing import NamedTuple

from explore57.app.run_directory import seed_folder

EVALUATION_STEPS = 10_000
HOLD_STEPS = 30_000  # that the default agent trains on after solving


class Task(NamedTuple):
    flags: str
    target: int  # steps
    control_budget: int  # steps for every method but the default one
    solving_return: float | None = None  # where success is no measure


def minigrid(level: str) -> str:
    return f"--config minigrid --data.env MiniGrid-{level}-v0"


def deep_sea(size: int) -> str:
    return f'--config deep-sea --data.env_kwargs {{"size":{size}}}'


TASKS = {
    "DoorKey-8x8": Task(minigrid("DoorKey-8x8"), 60_000, 60_000),
    "MultiRoom-N4-S5": Task(minigrid("MultiRoom-N4-S5"), 100_000, 60_000),
    "KeyCorridorS3R3": Task(minigrid("KeyCorridorS3R3"), 200_000, 150_000),
    "MultiRoom-N6": Task(minigrid("MultiRoom-N6"), 1_000_000, 200_000),
    "ObstructedMaze-2Dlh": Task(minigrid("ObstructedMaze-2Dlh"), 3_000_000, 200_000),
    "DeepSea-20": Task(deep_sea(20), 60_000, 60_000),
    "DeepSea-30": Task(deep_sea(30), 300_000, 100_000),
    "MemoryS7": Task(minigrid("MemoryS7"), 100_000, 100_000),
    "Maze-1": Task("--data.env tasks:Maze-v0", 100_000, 100_000),
    "Maze-10000": Task('--data.env tasks:Maze-v0 --data.env_kwargs {"reward":10000}', 100_000, 100_000),
    "Lock": Task("--data.env tasks:Lock-v0", 100_000, 100_000),
    "NoisyTv": Task("--data.env tasks:NoisyTv-v0", 100_000, 100_000),
    "NoisyTv-discrete": Task("--data.env tasks:NoisyTv-v0 --data.env_kwargs.is_discrete true", 100_000, 100_000),
    "CartPole": Task("--data.env CartPole-v1", 200_000, 200_000, solving_return=475),
    "MountainCar": Task("--data.env MountainCar-v0", 200_000, 200_000, solving_return=-120),
    "Acrobot": Task("--data.env Acrobot-v1", 200_000, 200_000, solving_return=-100),
}

LIFELONG_ONLY = ["byol-explore", "hindsight", "rnd", "snd", "icm"]
MORE_DITHERING = "--data.max_epsilon 0.4 --data.min_epsilon 0.025"  # nothing else breaks their loops
PRESETS = ["no-bonus", *LIFELONG_ONLY, "spr", "agent57"]
METHODS = {
    "default": "",
    **{preset: f"--config {preset}" for preset in PRESETS},
    "agent57": "--config agent57 --model.target_period 20",  # these runs have about 1,500 updates in all
    # At this scale, a first visit earns as much as it does on average with the world model.
    "episodic": "--model.lifelong null --model.family.prior_scale 0 --model.intrinsic_scale 0.1",
    "prior-alone": "--model.lifelong null --model.episodic none",
    "horizon-8": "--model.lifelong.horizon 8",
    "unprioritised": "--model.normalization.threshold none",
    "two-ranks": "--trainer.devices 2 --data.num_envs 8 --data.batch_size 8",
}

TARGETS = list(TASKS)[:7]
COMPARED = ["DoorKey-8x8", "MultiRoom-N4-S5", "DeepSea-20"]
SEEDS = {
    **{(task, "default"): 5 if task in TARGETS else 1 for task in TASKS},
    **{(task, "default"): 3 for task in ("MultiRoom-N6", "ObstructedMaze-2Dlh")},
    **{(task, "no-bonus"): 1 for task in [*TARGETS, "Maze-1", "Lock", "NoisyTv"]},
    **{(task, method): 3 for task in COMPARED for method in PRESETS},
    ("KeyCorridorS3R3", "byol-explore"): 1,
    ("NoisyTv", "default"): 3,
    **{("NoisyTv", method): 1 for method in ("byol-explore", "hindsight")},
    **{(task, "episodic"): 3 for task in TARGETS[:3]},
    **{("KeyCorridorS3R3", method): 2 for method in ("horizon-8", "unprioritised")},
    ("ObstructedMaze-2Dlh", "episodic"): 1,
    **{("DeepSea-20", method): 1 for method in ("episodic", "prior-alone")},
    ("DoorKey-8x8", "two-ranks"): 3,
}
LONGER_BUDGETS = {(task, "byol-explore"): 150_000 for task in ("DoorKey-8x8", "DeepSea-20")}


class Planned(NamedTuple):
    task: str
    method: str
    seed: int

    @property
    def control_budget(self) -> int:
        return LONGER_BUDGETS.get((self.task, self.method), TASKS[self.task].control_budget)

    @property
    def flags(self) -> str:
        task = TASKS[self.task].flags
        tuning = MORE_DITHERING if "minigrid" in task and self.method in LIFELONG_ONLY else ""
        return f"{task} {METHODS[self.method]} {tuning} --seed_everything {self.seed}"

    def __str__(self) -> str:
        return f"{self.task}/{self.method}/{seed_folder(self.seed)}"


RUNS = [Planned(task, method, seed) for (task, method), seeds in SEEDS.items() for seed in range(seeds)]
