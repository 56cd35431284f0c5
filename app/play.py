"""`explore57 play`: film an episode, with what the agent felt beside it."""

from pathlib import Path

from lightning.pytorch.cli import LightningArgumentParser

from ..datamodules.errors import given, require, require_within
from .media.filming import film
from .run_directory import RunDirectory
from .trained import TrainedCLI


class PlayCLI(TrainedCLI):
    prog = "explore57 play"

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.add_argument("--out", type=str | None, help="The video to write: a .gif or an .mp4.")
        parser.add_argument("--map", type=str | None, help="A .png to write, of where the agent has been.")
        parser.add_argument("--max_steps", type=int | None, help="Stop filming after this many steps.")


def run(arguments: list[str]) -> int:
    cli = PlayCLI(arguments)
    config = cli.config
    require(config.out, "give the video to write as --out")
    require_within(1, **given(max_steps=config.max_steps))
    out, map_file = Path(config.out).expanduser(), config.map and Path(config.map).expanduser()
    require(not map_file or map_file.suffix == ".png", f"{map_file} must end in .png")
    visits = RunDirectory(cli.checkpoint.parent.parent).visits
    agent = cli.model.to(cli.trainer.strategy.root_device)
    last = film(agent, cli.datamodule, cli.arm, video=out, max_steps=config.max_steps, map_file=map_file, visits=visits)
    print(f"Wrote {out}: arm {cli.arm}, {last.step:,} steps, return {last.score:g}")
    if map_file:
        print(f"Wrote {map_file}" if map_file.exists() else "No map: only MiniGrid, Deep Sea and Montezuma have one")
    return 0
