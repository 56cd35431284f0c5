"""Reruns the learning results, one run a core. Finished runs are skipped, and stopped ones continue.

python benchmarks/learning.py [PATTERN ...]

Patterns choose runs by TASK/AGENT/SEED, as in 'DeepSea-*/default/*'. The table and the figure go to runs/learning.
"""

import contextlib
import multiprocessing
import os
import sys
from fnmatch import fnmatch
from importlib import import_module

from learning_plan import AGENTS, EVALUATION_STEPS, HOLD_STEPS, RUNS, TASKS, Run
from learning_report import FOLDER, Outcome, write_report

from explore57.datamodules.ranks import usable_cores

UNTIL_SOLVED = "--evaluation.episodes 5 --evaluation.stop_at_success 0.9"
WHILE_SOLVED = "--evaluation.episodes 100 --evaluation.stop_at_success null"
BY_RETURN = "--evaluation.episodes 20"


def train(run: Run) -> None:
    task, is_default, folder = TASKS[run.task], run.agent == "default", FOLDER / str(run)

    def fit(steps: int, evaluation: str) -> None:
        flags = f"{task.flags} {AGENTS[run.agent]} --seed_everything {run.seed} {evaluation}"
        flags += f" --evaluation.every {EVALUATION_STEPS} --trainer.enable_progress_bar false"
        arguments = [*flags.split(), f"--steps={steps}", f"--run_dir={folder}"]
        with contextlib.redirect_stdout(None):
            if status := import_module("explore57.app.fit").run(arguments):
                raise RuntimeError(f"{run} stopped with status {status}")

    if task.solving_return is not None:
        fit(task.target, BY_RETURN)
    else:
        if not Outcome.of(run).solved_at:
            fit(max(task.target, 200_000) if is_default else task.control_budget, UNTIL_SOLVED)
        if is_default and (solved_at := Outcome.of(run).solved_at):
            fit(solved_at + HOLD_STEPS, WHILE_SOLVED)
    (folder / "finished").touch()
    print(run, Outcome.of(run), flush=True)


def main() -> None:
    chosen = dict.fromkeys(run for pattern in sys.argv[1:] or ["*"] for run in RUNS if fnmatch(str(run), pattern))
    os.environ["OMP_NUM_THREADS"] = "1"
    sys.argv = sys.argv[:1]  # LightningCLI warns about arguments beside those that it is given
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["explore57.app.fit", "torch._dynamo"])  # seconds for each run otherwise
    with context.Pool(usable_cores(), maxtasksperchild=1) as pool:
        pool.map(train, [run for run in chosen if not (FOLDER / str(run) / "finished").exists()], chunksize=1)
    write_report()


if __name__ == "__main__":
    main()
