"""`explore57 test`: play fresh episodes with a run's best arm."""

import json

from .trained import TrainedCLI


def run(arguments: list[str]) -> int:
    cli = TrainedCLI("test", arguments)
    print(json.dumps(cli.evaluate(cli.config.episodes)))
    return 0
