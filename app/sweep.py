"""`explore57 sweep`: every environment with every method, every point of a grid and every seed."""

import re
import sys
from argparse import Namespace
from collections import defaultdict
from contextlib import suppress
from itertools import product
from pathlib import Path

import yaml

from ..datamodules.settings import DataSettings
from ..errors import require
from ..ranges import Range
from .arguments import PlainParser, flatten, load_yaml
from .command_line import CommandLine
from .jobs import Job, run_jobs
from .run_directory import folder_name, seed_folder, short_key
from .settings import ENV_KWARGS

HARD_GAMES = "Alien Freeway Gravitar Hero MontezumaRevenge Pitfall PrivateEye Qbert Solaris Venture"
NAMED_ENVS = {"hard-atari": [f"ALE/{game}-v5" for game in HARD_GAMES.split()]}
OWN_FLAGS = {"--run_dir": "--out", "--seed_everything": "--seeds"}
PLAIN_LIST = re.compile(r"[\w.+-]+(, ?[\w.+-]+)+")


def run(arguments: list[str]) -> int:
    parser = PlainParser("sweep", "Trains in OUT/ENV/METHOD/seed-N. Any further flag goes to `explore57 fit`.")
    parser.add_argument("--config", action="append", default=[], help="A task preset, or a file. It may be repeated.")
    summary = "Each is `default`, a preset, a file, or several joined by +, as in rnd+mine.yaml."
    parser.add_argument("--methods", nargs="+", default=["default"], help=summary)
    summary = "Try each of these values of a setting. Repeat it for every combination of several settings."
    parser.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help=summary)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="The seeds of each method. By default 0.")
    parser.add_argument("--envs", nargs="+", help="Gymnasium ids, or hard-atari for BYOL-Explore's ten games.")
    parser.add_argument("--out", type=Path, required=True, help="The sweep's folder.")
    parser.add_argument("--jobs", type=int, help="Runs at once. By default one for each GPU, or else for each core.")
    parser.add_argument("--index", type=int, help="Do only this run, counting from 0, as in a SLURM job array.")
    parser.add_argument("--list", action="store_true", help="Only print each run's index and folder.")
    options, further = parser.parse_known_args(arguments)
    jobs = _plan(options, further)
    Range(1).check(jobs=options.jobs)
    Range(0, len(jobs) - 1).check(index=options.index)
    if options.list:
        print(*(f"{index} {job.folder}" for index, job in enumerate(jobs)), sep="\n")
        return 0

    failures = run_jobs(jobs if options.index is None else [jobs[options.index]], options.jobs)
    logs_by_cause = defaultdict(list)
    for failure in failures:
        logs_by_cause[failure.cause].append(failure.job.log)
    for cause, logs in logs_by_cause.items():
        print(f"{cause}\n  in {len(logs)} of the runs, such as {logs[0]}", file=sys.stderr)
    return 0 if not failures else 2 if all(failure.status == 2 for failure in failures) else 1


def _plan(options: Namespace, further: list[str]) -> list[Job]:
    grid = _read_grid(options.grid)
    _check_flags(further, grid)
    task = [word for name in options.config for word in ("--config", name)]
    envs = [env for name in options.envs or [_env_of([*task, *further])] for env in NAMED_ENVS.get(name, [name])]
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    jobs: dict[Path, Job] = {}
    for seed, env, method, point in product(options.seeds, envs, options.methods, points):  # a balanced early report
        parts = [method] if Path(method).is_file() else method.split("+")
        task_name, method_name = folder_name(env), "+".join(folder_name(Path(part).stem) for part in parts)
        for key, value in point.items():
            label = f",{folder_name(short_key(key))}={folder_name(value.strip('[]{}'))}"
            if key.startswith(ENV_KWARGS):  # another task, which a report must not pool
                task_name += label
            else:
                method_name += label
        folder = options.out.expanduser() / task_name / method_name / seed_folder(seed)
        require(folder not in jobs, f"two runs would share {folder}")
        flags = [*task, *(word for part in parts if part != "default" for word in ("--config", part)), *further]
        flags += [f"--{key}={value}" for key, value in point.items()]
        jobs[folder] = Job(folder, [*flags, f"--data.env={env}", f"--seed_everything={seed}"])
        CommandLine(jobs[folder].arguments)  # refuses an unknown preset or a broken file before any run starts
    return list(jobs.values())


def _read_grid(entries: list[str]) -> dict[str, list[str]]:
    """The values of each key, as they were written. A comma inside brackets belongs to its value."""
    grid: dict[str, list[str]] = {}
    for entry in entries:
        key, _, values = entry.partition("=")
        require(key not in grid, f"--grid has {key} twice")
        text, nodes = f"[{values}]", []
        with suppress(yaml.YAMLError):
            nodes = next(yaml.compose_all(text, yaml.SafeLoader)).value
        require(key and nodes, f"--grid takes KEY=A,B, such as model.learning_rate=1e-3,3e-4, and not {entry}")
        grid[key] = [text[node.start_mark.index : node.end_mark.index] for node in nodes]
    return grid


def _check_flags(further: list[str], grid: dict[str, list[str]]) -> None:
    values_of: dict[str, list[str]] = {}
    flag = "--"
    for word in further:
        if word.startswith("--"):
            flag, *values_of_flag = word.split("=", 1)
            values_of[flag] = values_of_flag
        else:
            require(flag in values_of, f"{word} follows no flag")
            values_of[flag].append(word)
    for flag, values in values_of.items():
        require(flag not in OWN_FLAGS, f"a sweep takes {OWN_FLAGS.get(flag)}, not {flag}")
        require(flag[2:] not in grid, f"{flag} is also in --grid: give it once")
        is_list = len(values) > 1 or (any(map(PLAIN_LIST.fullmatch, values)) and flag != "--trainer.devices")
        require(not is_list, f"{flag} takes one value: to try several, use --grid {flag[2:]}={','.join(values)}")
    for flag, instead in (OWN_FLAGS | {"--data.env": "--envs", "--config": "--methods"}).items():
        require(flag[2:] not in grid, f"a sweep varies {flag[2:]} by {instead}, not by --grid")


def _env_of(arguments: list[str]) -> str:
    """The one that `fit` would take."""
    env, words = DataSettings.env, CommandLine(arguments).words
    for flag, value in zip(words, [*words[1:], ""], strict=True):
        if flag == "--config":
            env = flatten(load_yaml(value)).get("data.env", env)
        elif flag == "--data.env":
            env = value
    return str(env)
