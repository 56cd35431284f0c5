"""`explore57 test`: play fresh episodes with a run's best arm."""

import json

from lightning.pytorch.cli import LightningArgumentParser

from .trained import TrainedCLI


class TestCLI(TrainedCLI):
    prog = "explore57 test"

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("--episodes", type=int, default=100, help="How many episodes to play.")


def run(arguments: list[str]) -> int:
    cli = TestCLI(arguments)
    print(json.dumps(cli.evaluate(cli.config.episodes)))
    return 0
