"""`explore57 export`: one arm of a run as a small file that plays on its own."""

import json
from pathlib import Path

from ..errors import require
from ..files import output_file
from .exported import write_policy
from .trained import TrainedCLI


def run(arguments: list[str]) -> int:
    cli = TrainedCLI("export", arguments)
    require(cli.config.out, "give the file to write as --out")
    out = Path(cli.config.out).expanduser()
    require(out.suffix == ".pt", f"{out} must end in .pt")  # which also keeps it off every file of a run
    with output_file(out) as file:
        score = cli.evaluate(cli.config.episodes)
        write_policy(file, cli.model, cli.datamodule, score)
    print(json.dumps(score))
    return 0
