"""Opening a trained run, for the subcommands that play it."""

from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser

from ..callbacks.checkpointing import read_checkpoint
from ..datamodules.envs.atari import human_normalized
from ..datamodules.errors import require, require_within
from .cli import Explore57CLI
from .run_directory import RunDirectory

# What a run needed to train, such as eight GPUs, says nothing about the machine that evaluates it.
TRAINING_ONLY = ("trainer", "run_dir")


class TrainedCLI(Explore57CLI):
    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint on its own, instead of --run_dir.")
        parser.add_argument("--arm", type=int | None, help="The member of the policy family. By default the best.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = self.parse(args)
        require((given.run_dir is None) != (given.ckpt_path is None), "give either --run_dir or --ckpt_path")
        source = Path(given.ckpt_path or given.run_dir).expanduser()
        self.checkpoint = source if given.ckpt_path else RunDirectory(source).checkpoint
        self.saved = read_checkpoint(self.checkpoint)
        stored = self.read_stored(self.saved["explore57"]["config"], source, given, self.checkpoint)
        self.config = self.parse(args, {key: value for key, value in stored.items() if key not in TRAINING_ONLY})

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        both = (self.model.state_dict(), self.saved["state_dict"])
        shapes = [{key: value.shape for key, value in weights.items()} for weights in both]
        require(shapes[0] == shapes[1], "these settings give another network than the checkpoint's")
        trainer = self.build_trainer(
            [], [], devices=1, inference_mode=False, enable_checkpointing=False, enable_progress_bar=False
        )
        self.model.load_state_dict(self.saved["state_dict"])
        self.model.trainer = self.datamodule.trainer = trainer
        trainer.strategy.connect(self.model)
        self.datamodule.setup("test")
        self.datamodule.load_state_dict(self.saved[type(self.datamodule).__qualname__])
        self.arm: int = self.datamodule.best_arm if self.config.arm is None else self.config.arm
        require_within(0, self.model.num_arms - 1, arm=self.arm)
        return trainer

    def evaluate(self, episodes: int) -> dict[str, Any]:
        require_within(1, episodes=episodes)
        data, env = self.datamodule, self.config.data.env
        data.test_episodes, data.test_arm = episodes, self.arm
        self.trainer.test(self.model, datamodule=data, verbose=False)
        results: dict[str, Any] = self.model.test_results | {"episodes": episodes}
        if (normalized := human_normalized(env, results["return_mean"])) is not None:
            results["human_normalized"] = normalized
        protocol = {"env": env, "epsilon": data.spec.evaluation_epsilon, **data.spec.protocol}
        return results | {"arm": self.arm, "env_steps": data.env_steps, "protocol": protocol}
