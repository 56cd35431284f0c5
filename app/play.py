"""`explore57 play`: film an episode, with the curiosity and both values beside it."""

from pathlib import Path

from ..errors import require
from ..ranges import Range
from .media.filming import film
from .run_directory import RunDirectory
from .trained import TrainedCLI


def run(arguments: list[str]) -> int:
    cli = TrainedCLI("play", arguments)
    config = cli.config
    require(config.out, "give the video to write as --out")
    Range(1).check(max_steps=config.max_steps)
    out, map_file = Path(config.out).expanduser(), config.map and Path(config.map).expanduser()
    require(not map_file or map_file.suffix == ".png", f"{map_file} must end in .png")
    visits = RunDirectory(cli.checkpoint.parent.parent).visits
    agent, data = cli.model, cli.datamodule
    last = film(agent, data, cli.arm, video=out, max_steps=config.max_steps, map_file=map_file, visits=visits)
    print(f"Wrote {out}: arm {cli.arm}, {last.step:,} steps, return {last.score:g}")
    if map_file:
        print(f"Wrote {map_file}" if map_file.exists() else "No map: only MiniGrid, Deep Sea and Montezuma have one")
    return 0
