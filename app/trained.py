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
TRAINING_ONLY = ("trainer", "run_dir", "optimizer", "lr_scheduler")


class TrainedCLI(Explore57CLI):
    def __init__(self, subcommand: str, arguments: list[str], **flags: tuple[Any, Any, str]) -> None:
        """`flags` are the subcommand's own, each as its type, its default and its help."""
        self._flags = flags
        super().__init__(subcommand, arguments)

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint on its own, instead of --run_dir.")
        parser.add_argument("--arm", type=int | None, help="The member of the policy family. By default the best.")
        for name, (kind, default, summary) in self._flags.items():
            parser.add_argument(f"--{name}", type=kind, default=default, help=summary)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = self.parse(args)
        require((given.run_dir is None) != (given.ckpt_path is None), "give either --run_dir or --ckpt_path")
        source = Path(given.ckpt_path or given.run_dir).expanduser()
        self.checkpoint = source if given.ckpt_path else RunDirectory(source).checkpoint
        self.saved = read_checkpoint(self.checkpoint)
        stored = self.read_stored(self.saved["explore57"]["config"], self.checkpoint)
        self.config = self.parse(args, {key: value for key, value in stored.items() if key not in TRAINING_ONLY})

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
