"""Reruns the learning results, one run a core. Finished runs are skipped, and stopped ones continue.

python benchmarks/learning.py [PATTERN ...]

Patterns choose runs by TASK/METHOD/seed-N, as in 'DeepSea-*/default/*'. The report goes to runs/learning-report.
"""

import math
import sys
from fnmatch import fnmatch
from pathlib import Path

from learning_plan import EVALUATION_STEPS, HOLD_STEPS, RUNS, TASKS, Planned

from explore57.app.jobs import Job, run_jobs
from explore57.app.report import Criterion, find_runs, write_report

FOLDER = Path("runs/learning")
UNTIL_SOLVED = "--evaluation.episodes 5 --evaluation.stop_at_success 0.9"
WHILE_SOLVED = "--evaluation.episodes 100 --evaluation.stop_at_success null"
BY_RETURN = "--evaluation.episodes 20"


def criterion_of(task: str) -> Criterion:
    needed = TASKS[task].solving_return
    return Criterion() if needed is None else Criterion("eval/return_mean", needed)


def next_job(run: Planned, solved_at: float) -> Job:
    """A run trains until it is solved. The default agent then trains on, to show whether it stays so."""
    task, is_default = TASKS[run.task], run.method == "default"
    if task.solving_return is not None:
        steps, evaluation = task.budget, BY_RETURN
    elif is_default and math.isfinite(solved_at):
        steps, evaluation = int(solved_at) + HOLD_STEPS, WHILE_SOLVED
    else:
        steps, evaluation = task.budget, UNTIL_SOLVED
    flags = f"{run.flags} --steps {steps} {evaluation}"
    return Job(FOLDER / str(run), f"{flags} --evaluation.every {EVALUATION_STEPS} --video.max_steps 0".split())


def main() -> None:
    chosen = dict.fromkeys(run for pattern in sys.argv[1:] or ["*"] for run in RUNS if fnmatch(str(run), pattern))
    FOLDER.mkdir(parents=True, exist_ok=True)
    for _ in ("until solved", "while solved"):
        solved_at = {run.folder: run.solved_at(criterion_of(run.task)) for run in find_runs(FOLDER)[0]}
        for failure in run_jobs([next_job(run, solved_at.get(FOLDER / str(run), math.inf)) for run in chosen]):
            print(failure.job.folder, failure.cause, file=sys.stderr)
    out = FOLDER.with_name("learning-report")
    print(write_report(FOLDER, out, "eval/return_mean", criterion_of, same_budget=False))  # each ends after its solving


if __name__ == "__main__":
    main()
