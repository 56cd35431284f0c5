"""`explore57 test`: play fresh episodes with a run's best arm."""

import json
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser

from ..callbacks.checkpointing import read_checkpoint
from ..datamodules.errors import require, require_within
from .cli import Explore57CLI
from .run_directory import RunDirectory

# What a run needed to train, such as eight GPUs, says nothing about the machine that evaluates it.
TRAINING_ONLY = ("trainer", "run_dir")


class TestCLI(Explore57CLI):
    prog = "explore57 test"

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--episodes", type=int, default=100, help="How many episodes to play.")
        parser.add_argument("--ckpt_path", type=str | None, help="A checkpoint on its own, instead of --run_dir.")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = self.parse(args)
        require((given.run_dir is None) != (given.ckpt_path is None), "give either --run_dir or --ckpt_path")
        require_within(1, episodes=given.episodes)
        self._checkpoint = Path(given.ckpt_path or RunDirectory(Path(given.run_dir)).checkpoint).expanduser()
        self._saved = read_checkpoint(self._checkpoint)
        # A checkpoint on its own came with no folder, so only it counts as the run.
        came_with = Path(given.ckpt_path or given.run_dir).expanduser()
        stored = self.read_stored(self._saved["explore57"]["config"], came_with, given, self._checkpoint)
        self.config = self.parse(args, {key: value for key, value in stored.items() if key not in TRAINING_ONLY})

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        shapes = [{key: value.shape for key, value in weights.items()} for weights in self._both_weights()]
        require(shapes[0] == shapes[1], "these settings give another network than the checkpoint's")
        self.datamodule.test_episodes = self.config.episodes
        return self.build_trainer(
            [], [], devices=1, inference_mode=False, enable_checkpointing=False, enable_progress_bar=False
        )

    def test(self) -> dict[str, Any]:
        self.trainer.test(self.model, datamodule=self.datamodule, ckpt_path=self._checkpoint, verbose=False)
        data = self.datamodule
        results: dict[str, Any] = self.model.test_results | {"episodes": int(self.model.test_results["episodes"])}
        if data.spec.reference_scores:
            random, human = data.spec.reference_scores
            results["human_normalized"] = (results["return_mean"] - random) / (human - random)
        protocol = {"env": self.config.data.env, "epsilon": data.spec.evaluation_epsilon, **data.spec.protocol}
        return results | {"arm": data.best_arm, "env_steps": data.env_steps, "protocol": protocol}

    def _both_weights(self) -> list[dict[str, Any]]:
        return [self.model.state_dict(), self._saved["state_dict"]]


def run(arguments: list[str]) -> int:
    print(json.dumps(TestCLI(arguments).test()))
    return 0
