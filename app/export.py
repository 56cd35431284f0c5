"""`explore57 export`: one arm of a run as a small file that plays on its own."""

import json
from pathlib import Path

from lightning.pytorch.cli import LightningArgumentParser

from ..datamodules.errors import require
from .arguments import load_yaml
from .exported import write_policy
from .outputs import output_file
from .trained import TrainedCLI


class ExportCLI(TrainedCLI):
    prog = "explore57 export"

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("--out", type=str | None, help="The file to write, such as policy.pt.")
        parser.add_argument("--episodes", type=int, default=100, help="How many episodes its score is taken over.")


def run(arguments: list[str]) -> int:
    cli = ExportCLI(arguments)
    require(cli.config.out, "give the file to write as --out")
    out = Path(cli.config.out).expanduser()
    require(out.suffix == ".pt", f"{out} must end in .pt")  # which also keeps it off every file of a run
    with output_file(out) as file:
        score = cli.evaluate(cli.config.episodes)
        write_policy(file, cli.model, load_yaml(cli.dump(cli.config)), score)
    print(json.dumps(score))
    return 0
