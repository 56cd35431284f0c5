"""The report's figures."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...datamodules.spec import Array
from .runs import Groups
from .statistics import AGGREGATES, Estimate

MAX_COLUMNS, PANEL_INCHES, TITLE_CHARACTERS = 4, (2.7, 2.1), 28
STYLE: Any = {
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "text.parse_math": False,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Okabe and Ito's palette, which colour-blind readers can tell apart, less its yellow. Further methods get markers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = ("", "o", "^", "s", "x", "D")
IN_WORDS = {
    "eval/return_mean": "Evaluation return",
    "eval/success_rate": "Evaluation success rate",
    "train/return_mean": "Training return",
    "train/success_rate": "Training success rate",
}

MeanCurves = dict[tuple[str, str], tuple[Array, Estimate]]  # by task and method


def learning_curves(
    groups: Groups, methods: Sequence[str], metric: str, mean_curves: MeanCurves, ylabel: str | None = None
) -> Figure:
    """A panel for each task: thin lines for the seeds, dashed if unfinished, and their mean with its interval."""
    styles: dict[str, dict[str, Any]] = {}
    for index, method in enumerate(methods):
        lap, colour = divmod(index, len(COLOURS))
        styles[method] = {"color": COLOURS[colour], "marker": MARKERS[lap % len(MARKERS)], "ms": 4}
    rows = math.ceil(len(groups) / MAX_COLUMNS)
    columns = math.ceil(len(groups) / rows)
    width = max(5.5, PANEL_INCHES[0] * columns)
    legend_columns = max(1, min(len(methods), int(width / (0.7 + 0.08 * max(map(len, methods))))))
    height = max(2.8, PANEL_INCHES[1] * rows) + 0.6 + 0.23 * math.ceil(len(methods) / legend_columns)
    figure = Figure(figsize=(width, height), layout="constrained")
    for index, (task, by_method) in enumerate(groups.items()):
        panel = figure.add_subplot(rows, columns, index + 1, title=_title(task, 2 if columns == 1 else 1))
        for method, runs in reversed(by_method.items()):
            colour = styles[method]["color"]
            for run in runs:
                curve, style = run.curve(metric), ".-" if run.is_finished else ".--"
                dot = 3 * (len(curve) == 1)
                panel.plot(list(curve), list(curve.values()), style, color=colour, lw=0.6, ms=dot, alpha=0.5)
            if (task, method) in mean_curves:
                steps, (value, low, high) = mean_curves[task, method]
                panel.plot(steps, value, lw=1.8, markevery=0.15, **styles[method])
                panel.fill_between(steps, low, high, color=colour, alpha=0.18, lw=0)
        panel.set(xlim=0, xlabel="Environment steps" * (index + columns >= len(groups)))
        panel.set(ylabel="" if index % columns else ylabel or IN_WORDS.get(metric, metric))
        panel.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
    lines = [Line2D([], [], lw=2, **style) for style in styles.values()]
    figure.legend(lines, methods, loc="outside upper center", ncols=legend_columns, frameon=False)
    figure.supxlabel(textwrap.fill(_note(groups), int(16 * width)), fontsize=8)
    return figure


def _title(task: str, panels_wide: int) -> str:
    return textwrap.fill(task.replace(",", ", "), TITLE_CHARACTERS * panels_wide)


def _note(groups: Groups) -> str:
    seeds = [runs for by_method in groups.values() for runs in by_method.values()]
    fewest, most = min(map(len, seeds)), max(map(len, seeds))
    count = most if fewest == most else f"{fewest} to {most}"
    note = f"Mean of {count} seeds, with its 95% bootstrap interval shaded. Thin lines are single seeds."
    is_cut = any(not run.is_finished for runs in seeds for run in runs)
    return (note if most > 1 else "One seed each.") + " Dashed runs are unfinished." * is_cut


def atari_intervals(aggregates: dict[str, dict[str, Estimate]]) -> Figure:
    figure = Figure(figsize=(11, 1.2 + 0.4 * len(aggregates)), layout="constrained")
    for panel, name in zip(figure.subplots(1, len(AGGREGATES), sharey=True), AGGREGATES, strict=True):
        values, lows, highs = zip(*(estimates[name] for estimates in aggregates.values()), strict=True)
        panel.hlines(range(len(aggregates)), lows, highs, lw=8, alpha=0.5, color=COLOURS[0])
        panel.plot(values, range(len(aggregates)), "k|", ms=12)
        panel.set(title=name, yticks=range(len(aggregates)), yticklabels=aggregates, ylim=(len(aggregates) - 0.5, -0.5))
    figure.supxlabel("Human-normalised score, with its 95% stratified bootstrap interval over seeds")
    return figure
