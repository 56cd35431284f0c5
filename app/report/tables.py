"""The report as Markdown and as CSV."""

import csv
import io
import math
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from .runs import Criterion, Groups, Run
from .statistics import AGGREGATES, Estimate, estimate, mean


def task_table(groups: Groups, criterion_of: Callable[[str], Criterion]) -> str:
    solving = ["Solved", "Steps to solve, by seed", "Median", "Later passes"]
    rows = [
        [task, method, *_solving(runs, criterion_of(task)), _final_return(runs), _speed(runs)]
        for task, methods in groups.items()
        for method, runs in methods.items()
    ]
    return _markdown(["Task", "Method", *solving, "Final return", "Steps/s"], rows)


def atari_table(games: Sequence[str], aggregates: dict[str, dict[str, Estimate]]) -> str:
    rows = [[method, *map(_with_interval, estimates.values())] for method, estimates in aggregates.items()]
    return f"Human-normalised scores on {_plain(', '.join(games))}:\n\n{_markdown(['Method', *AGGREGATES], rows)}"


def flags(troubles: dict[Path, str]) -> str:
    return "".join(f"- {_plain(f'{folder}: {trouble}')}\n" for folder, trouble in troubles.items())


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue()


def _solving(runs: Sequence[Run], criterion: Criterion) -> list[str]:
    if not any(run.curve(criterion.metric) for run in runs):
        return [""] * 4
    steps, seeds, later = [run.solved_at(criterion) for run in runs], [], []
    for run, solved in zip(runs, steps, strict=True):
        seed = _count(solved) if math.isfinite(solved) else f">{_count(run.env_steps)}"
        seeds.append(seed if run.is_finished else f"{seed} (unfinished)")
        later += [score >= criterion.threshold for step, score in run.curve(criterion.metric).items() if step > solved]
    return [
        f"{sum(map(math.isfinite, steps))} of {len(runs)}",
        ", ".join(seeds),
        _count(statistics.median(steps)),
        f"{sum(later)} of {len(later)}" if later else "",
    ]


def _final_return(runs: Sequence[Run]) -> str:
    returns = np.array([run.final_return for run in runs if math.isfinite(run.final_return)])
    if not len(returns):
        return ""
    text = _with_interval(estimate([returns], mean))
    return text if len(returns) == len(runs) else f"{text} from {len(returns)} of {len(runs)} seeds"


def _speed(runs: Sequence[Run]) -> str:
    rates = [rate for run in runs for rate in run.curve("speed/steps_per_second").values()]
    return f"{statistics.median(rates):,.0f}" if rates else ""


def _with_interval(result: Estimate) -> str:
    value, low, high = (f"{each:,.0f}" if abs(each) >= 100 else f"{each:.3g}" for each in map(float, result))
    return value if np.isnan(result.low) else f"{value} ({low} to {high})"


def _count(steps: float) -> str:
    return "unsolved" if math.isinf(steps) else f"{steps / 1000:,.0f}k" if steps >= 10_000 else f"{steps:,.0f}"


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(map(_plain, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_|<&$~\[\]])", r"\\\1", " ".join(text.split()))


def _cell(value: object) -> object:
    if isinstance(value, str):  # a spreadsheet would run a name that looks like a formula
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return "" if isinstance(value, float) and not math.isfinite(value) else value
