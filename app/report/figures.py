"""The report's figures."""

import math

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from ...datamodules.spec import Array
from .runs import Groups
from .statistics import AGGREGATES, Estimate

MAX_COLUMNS = 5

MeanCurves = dict[tuple[str, str], tuple[Array, Estimate]]  # by task and method


def learning_curves(groups: Groups, metric: str, mean_curves: MeanCurves) -> Figure:
    """A panel for each task: thin lines for the seeds, dashed if unfinished, and their mean with its interval."""
    methods = list(dict.fromkeys(method for by_method in groups.values() for method in by_method))
    colours = {method: colormaps["tab20"](2 * index % 20 + index // 10 % 2) for index, method in enumerate(methods)}
    rows = math.ceil(len(groups) / MAX_COLUMNS)
    columns = math.ceil(len(groups) / rows)
    figure = Figure(figsize=(max(6, 3.2 * columns), 1 + 2.6 * rows), layout="constrained")
    for index, (task, by_method) in enumerate(groups.items()):
        panel = figure.add_subplot(rows, columns, index + 1, title=task, xlabel="environment steps")
        for method, runs in reversed(by_method.items()):
            for run in runs:
                curve, style = run.curve(metric), ".-" if run.is_finished else ".--"
                panel.plot(list(curve), list(curve.values()), style, color=colours[method], lw=0.7, ms=2, alpha=0.6)
            if (task, method) in mean_curves:
                steps, (value, low, high) = mean_curves[task, method]
                panel.plot(steps, value, color=colours[method], lw=2)
                panel.fill_between(steps, low, high, color=colours[method], alpha=0.2, lw=0)
        panel.set(xlim=0, ylabel="" if index % columns else metric)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
    lines = [Line2D([], [], color=colour, lw=2) for colour in colours.values()]
    figure.legend(lines, methods, loc="outside lower center", ncols=min(len(methods), 5), frameon=False)
    return figure


def atari_intervals(aggregates: dict[str, dict[str, Estimate]]) -> Figure:
    figure = Figure(figsize=(11, 1.2 + 0.4 * len(aggregates)), layout="constrained")
    for panel, name in zip(figure.subplots(1, len(AGGREGATES), sharey=True), AGGREGATES, strict=True):
        values, lows, highs = zip(*(estimates[name] for estimates in aggregates.values()), strict=True)
        panel.hlines(range(len(aggregates)), lows, highs, lw=8, alpha=0.4)
        panel.plot(values, range(len(aggregates)), "k|", ms=12)
        panel.set(title=name, yticks=range(len(aggregates)), yticklabels=aggregates, ylim=(len(aggregates) - 0.5, -0.5))
    figure.supxlabel("human-normalised score")
    return figure
