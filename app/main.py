"""The entry point: it picks the subcommand, and turns failures into exit statuses."""

import argparse
import atexit
import gc
import sys
import threading
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tqdm import tqdm

from ..errors import InputError, RunError
from ..trust import ImportGuard
from .command_line import CommandLine
from .usage import OWN_FLAGS, SUBCOMMANDS, short_help


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="explore57",
        description="Hard-exploration reinforcement learning: Agent57 with BYOL-Explore.",
        epilog="Begin with `explore57 fit --config demo`. Each subcommand has its own --help.",
    )
    subparsers = parser.add_subparsers(dest="subcommand", required=True)
    for name, summary in SUBCOMMANDS.items():
        subparsers.add_parser(name, help=summary)
    subcommand = parser.parse_args(sys.argv[1:2]).subcommand
    if subcommand in OWN_FLAGS and {"-h", "--help"} & set(sys.argv[2:]):
        print(short_help(subcommand))
        sys.exit(0)
    tqdm.set_lock(threading.RLock())  # its own lock would start a helper process, which warns of a leak after a kill
    sys.path.append(str(Path.cwd()))  # for the user's own environments; last, so that it hides no package
    try:
        with ImportGuard(() if subcommand == "report" else map(str, CommandLine(sys.argv[2:]).settings)):
            sys.exit(_load(subcommand).run(sys.argv[2:]))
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


def _load(subcommand: str) -> ModuleType:
    """Lightning's imports make many objects that are never freed. Scanning them for garbage would take seconds."""
    gc.disable()
    try:
        return import_module(f".{subcommand}", __package__)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # or triton, which torch imports, prints every frozen object as a leak
