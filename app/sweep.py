"""`explore57 sweep`: every environment with every method and every seed."""

import sys
from argparse import Namespace
from collections import defaultdict
from itertools import product
from pathlib import Path

from ..datamodules.settings import DataSettings
from ..errors import require
from ..ranges import Range
from .arguments import PlainParser, flatten, load_yaml
from .command_line import CommandLine
from .jobs import Job, run_jobs
from .run_directory import folder_name, seed_folder

HARD_GAMES = "Alien Freeway Gravitar Hero MontezumaRevenge Pitfall PrivateEye Qbert Solaris Venture"
NAMED_ENVS = {"hard-atari": [f"ALE/{game}-v5" for game in HARD_GAMES.split()]}
OWN_FLAGS = {"--run_dir": "--out", "--seed_everything": "--seeds"}


def run(arguments: list[str]) -> int:
    parser = PlainParser("sweep", "Trains in OUT/ENV/METHOD/seed-N. Any further flag goes to `explore57 fit`.")
    parser.add_argument("--config", action="append", default=[], help="A task preset, or a file. It may be repeated.")
    parser.add_argument("--methods", nargs="+", default=["default"], help="Method presets, files, or `default`.")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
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
    for flag, instead in OWN_FLAGS.items():
        require(flag not in (word.partition("=")[0] for word in further), f"a sweep takes {instead}, not {flag}")
    task = [word for name in options.config for word in ("--config", name)]
    envs = [env for name in options.envs or [_env_of([*task, *further])] for env in NAMED_ENVS.get(name, [name])]
    jobs: list[Job] = []
    for seed, env, method in product(options.seeds, envs, options.methods):  # so that an early report is balanced
        folder = options.out.expanduser() / folder_name(env) / folder_name(Path(method).stem) / seed_folder(seed)
        require(all(job.folder != folder for job in jobs), f"two runs would share {folder}")
        configs = task if method == "default" else [*task, "--config", method]
        jobs.append(Job(folder, [*configs, *further, f"--data.env={env}", f"--seed_everything={seed}"]))
        CommandLine(jobs[-1].arguments)  # refuses an unknown preset or a broken file before any run starts
    return jobs


def _env_of(arguments: list[str]) -> str:
    """The one that `fit` would take."""
    env, words = DataSettings.env, CommandLine(arguments).words
    for flag, value in zip(words, [*words[1:], ""], strict=True):
        if flag == "--config":
            env = flatten(load_yaml(value)).get("data.env", env)
        elif flag == "--data.env":
            env = value
    return str(env)
