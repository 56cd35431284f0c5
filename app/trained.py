"""Opening a trained run, for the subcommands that play it."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser

from ..callbacks.checkpointing import read_checkpoint
from ..callbacks.episode_metrics import EpisodeMetrics
from ..datamodules.envs.atari import has_human_score, human_normalized
from ..datamodules.module import TEST
from ..datamodules.trainer_flags import COMPUTE_DTYPES
from ..errors import require
from ..ranges import Range
from .cli import Explore57CLI
from .run_directory import RunDirectory

# What a run needed to train, such as eight GPUs, says nothing about the machine that evaluates it.
TRAINING_ONLY = ("trainer", "run_dir", "init_from", "optimizer", "lr_scheduler")


class TrainedCLI(Explore57CLI):
    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = self.parse(args)
        is_best = given.run_dir and given.ckpt_path == "best"
        require(is_best or (given.run_dir is None) != (given.ckpt_path is None), "give either --run_dir or --ckpt_path")
        source = Path(given.run_dir or given.ckpt_path).expanduser()
        directory = RunDirectory(source)
        self.checkpoint = directory.best if is_best else directory.checkpoint if given.run_dir else source
        self.saved = read_checkpoint(self.checkpoint)
        stored = self.read_stored(self.saved["explore57"]["config"], self.checkpoint)
        stored = {key: value for key, value in stored.items() if key not in TRAINING_ONLY}
        if changes := given.evaluation.env_kwargs or stored["evaluation"].get(
            "env_kwargs"
        ):  # as the curves were scored
            stored["data"]["env_kwargs"] = (stored["data"]["env_kwargs"] or {}) | changes
        self.config = self.parse(args, stored)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        self.require_fitting(self.saved)
        trainer = self.build_trainer([], [], devices=1)
        self.model.load_state_dict(self.saved["state_dict"])
        self.model.to(trainer.strategy.root_device).compute_dtype = COMPUTE_DTYPES[trainer.precision]
        self.datamodule.load_state_dict(self.saved[type(self.datamodule).__qualname__])
        self.arm: int = self.datamodule.bandit.best_arm if self.config.arm is None else self.config.arm
        Range(0, self.model.num_arms - 1).check(arm=self.arm)
        return trainer

    def evaluate(self, episodes: int) -> dict[str, Any]:
        Range(1).check(episodes=episodes)
        data, env = self.datamodule, self.config.data.env
        metrics = EpisodeMetrics(data)
        for ended in data.play(episodes, self.arm, TEST):
            metrics.update(ended)
        results: dict[str, Any] = metrics.overall() | {"episodes": episodes}
        for name in [name for name in results if name.startswith("info/")]:
            results.setdefault("info", {})[name.removeprefix("info/")] = results.pop(name)
        if has_human_score(env, data.spec.protocol):
            results["human_normalized"] = human_normalized(env, results["return_mean"])
        protocol = {"env": env, "epsilon": data.spec.evaluation_epsilon, **data.spec.protocol}
        protocol |= {"wrappers": data.settings.wrappers} if data.settings.wrappers else {}
        return results | {"arm": self.arm, "env_steps": data.env_steps, "protocol": protocol}
