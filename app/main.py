"""The entry point: it picks the subcommand, and turns failures into exit statuses."""

import argparse
import sys
import traceback
from importlib import import_module
from pathlib import Path

from ..errors import InputError, RunError
from ..trust import ImportGuard
from .command_line import CommandLine
from .presets import METHODS, TASKS

SUBCOMMANDS = {
    "fit": "train an agent, or continue the run in --run_dir",
    "test": "evaluate a run, and print the result as one line of JSON",
    "play": "film an episode, with the curiosity and both values beside it",
    "export": "write a small file that plays on its own",
    "sweep": "train every environment with every method and seed",
    "report": "draw the curves and tables of a folder of runs",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="explore57",
        description="Hard-exploration reinforcement learning: Agent57 with BYOL-Explore.",
        epilog=f"Tasks for --config: {', '.join(TASKS)}. Methods: {', '.join(METHODS)}. "
        "`explore57 fit --help` lists every setting.",
    )
    subparsers = parser.add_subparsers(dest="subcommand", required=True)
    for name, summary in SUBCOMMANDS.items():
        subparsers.add_parser(name, help=summary)
    subcommand = parser.parse_args(sys.argv[1:2]).subcommand
    sys.path.append(str(Path.cwd()))  # for the user's own environments; last, so that it hides no package
    try:
        # Imported only now, as Lightning takes seconds to load.
        with ImportGuard(() if subcommand == "report" else map(str, CommandLine(sys.argv[2:]).settings)):
            sys.exit(import_module(f".{subcommand}", __package__).run(sys.argv[2:]))
    except InputError as error:
        print(f"explore57: error: {error}", file=sys.stderr)
        sys.exit(2)
    except RunError as error:
        if error.__cause__ is not None:  # most often in the user's own environment
            traceback.print_exception(error.__cause__)
        print(f"explore57: stopped: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
