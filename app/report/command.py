"""From a folder of runs to the report's files."""

import io
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import matplotlib

from ...datamodules.envs.atari import is_atari
from ...errors import require
from ...files import output_file
from ..arguments import PlainParser
from . import figures, tables
from .runs import Criterion, Groups, find_runs, group
from .statistics import atari_aggregates, mean_curve


def run(arguments: list[str]) -> int:
    parser = PlainParser("report", "Draws learning curves and tables for all runs in a folder.")
    parser.add_argument("runs", type=Path, help="A sweep's folder, or any folder with runs in it.")
    parser.add_argument("--out", type=Path, required=True, help="The folder for the report.")
    parser.add_argument("--metric", default="eval/return_mean", help="What the curves show.")
    parser.add_argument("--methods", nargs="+", default=[], help="Show only these, in this order.")
    parser.add_argument("--labels", nargs="+", help="What to call each of --methods.")
    parser.add_argument("--ylabel", help="The label of the vertical axis. By default the metric in words.")
    solved = parser.add_mutually_exclusive_group()
    solved.add_argument("--solved_success", type=float, default=0.9, help="The success rate that counts as solved.")
    solved.add_argument("--solved_return", type=float, help="A mean return that does so instead.")
    options = parser.parse_args(arguments)
    criterion = Criterion(threshold=options.solved_success)
    if options.solved_return is not None:
        criterion = Criterion("eval/return_mean", options.solved_return)
    labels = options.labels or options.methods
    require(len(set(labels)) == len(set(options.methods)) == len(labels), "give one of --labels for each of --methods")
    methods, folders = dict(zip(options.methods, labels, strict=True)), (options.runs, options.out)
    root, out = (folder.expanduser() for folder in folders)
    print(write_report(root, out, options.metric, lambda task: criterion, methods=methods, ylabel=options.ylabel))
    return 0


def write_report(
    root: Path,
    out: Path,
    metric: str,
    criterion_of: Callable[[str], Criterion],
    *,
    same_budget: bool = True,
    methods: Mapping[str, str] | None = None,
    ylabel: str | None = None,
) -> str:
    """Returns the Markdown. `methods` chooses, orders and labels them. Nothing is written until all has been drawn."""
    runs, troubles = find_runs(root)
    require(runs, f"{root} holds no run with anything to show\n{tables.flags(troubles)}".strip())
    found = sorted({run.method for run in runs}, key=lambda method: (method != "default", method))
    methods = methods or dict(zip(found, found, strict=True))
    for method in methods:
        require(method in found, f"{root} has no method {method}, only {' '.join(found)}")
    runs = [replace(run, method=label) for method, label in methods.items() for run in runs if run.method == method]
    require(any(run.curve(metric) for run in runs), f"no run has logged {metric}: choose another with --metric")
    groups = group(runs, same_budget=same_budget)
    games, aggregates = atari_aggregates(groups)
    for run in runs:
        is_left_out = bool(aggregates) and is_atari(run.env) and run.task not in games
        notes = [
            not run.is_finished and f"unfinished at {run.env_steps:,} steps",
            not run.curve(metric) and f"it has no {metric}",
            is_left_out and "not in the Atari aggregates: the game has no human score, or a method has not finished it",
            run.recipe["changes"],
        ]
        if any(notes):
            troubles[run.folder] = "; ".join(note for note in notes if note)
    mean_curves = {
        (task, method): curve
        for task, by_method in groups.items()
        for method, seeds in by_method.items()
        if (curve := mean_curve(seeds, metric))
    }

    sections = [tables.task_table(groups, criterion_of)]
    sections += [tables.atari_table(games, aggregates)] if aggregates else []
    sections += [f"Flagged runs:\n\n{tables.flags(troubles)}"] if troubles else []
    texts = {
        "table.md": "\n".join(sections),
        **_run_tables(groups, metric, criterion_of),
        "curves.csv": tables.as_csv(
            ["task", "method", "step", "mean", "low", "high"],
            ((*names, *point) for names, (x, y) in mean_curves.items() for point in zip(x, *y, strict=True)),
        ),
    }
    files = {name: text.encode() for name, text in texts.items()}
    with matplotlib.rc_context(figures.STYLE):
        drawings = {"curves": figures.learning_curves(groups, list(methods.values()), metric, mean_curves, ylabel)}
        drawings |= {"atari": figures.atari_intervals(aggregates)} if aggregates else {}
        for name, kind in ((name, kind) for name in drawings for kind in ("png", "pdf")):
            drawings[name].savefig(buffer := io.BytesIO(), format=kind)
            files[f"{name}.{kind}"] = buffer.getvalue()
    for name, content in files.items():
        with output_file(out / name) as file:
            file.write(content)
    for stale in {"atari.png", "atari.pdf"} - set(files):
        (out / stale).unlink(missing_ok=True)
    return texts["table.md"]


def _run_tables(groups: Groups, metric: str, criterion_of: Callable[[str], Criterion]) -> dict[str, str]:
    runs = [run for methods in groups.values() for seeds in methods.values() for run in seeds]
    varied = list(dict.fromkeys(key for run in runs for key in run.varied))
    outcomes, points = [], []
    for run in runs:
        name, settings = [run.task, run.method, run.seed], [run.settings.get(key) for key in varied]
        solved_at = run.solved_at(criterion_of(run.task))
        outcomes.append([*name, run.is_finished, run.env_steps, solved_at, run.final_return, *settings])
        points += [[*name, *point, *settings] for point in run.curve(metric).items()]
    header = ["task", "method", "seed"]
    return {
        "runs.csv": tables.as_csv([*header, "finished", "env_steps", "solved_at", "final_return", *varied], outcomes),
        "seeds.csv": tables.as_csv([*header, "step", "value", *varied], points),
    }
