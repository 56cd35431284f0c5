"""The table and the figure of the learning results, from all runs as far as they have got."""

import math
import statistics
from pathlib import Path
from typing import NamedTuple

from learning_plan import AGENTS, EVALUATION_STEPS, RUNS, TASKS, Run
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from explore57.callbacks.metrics_file import read_rows

FOLDER = Path("runs/learning")
COLOURS = {"default": "#0072b2", "episodic": "#009e73", "byol-explore": "#e69f00", "no-bonus": "#d55e00"}
COLUMNS = 4


class Evaluated(NamedTuple):
    step: int
    score: float
    solves: bool
    mean_return: float


class Outcome(NamedTuple):
    evaluations: list[Evaluated]

    @classmethod
    def of(cls, run: Run) -> "Outcome":
        needed = TASKS[run.task].solving_return
        evaluations = {}  # one for each interval, though a run's end can add a second
        for row in read_rows(FOLDER / str(run) / "metrics.jsonl")[0]:
            if "eval/episodes" in row:
                score = row["eval/success_rate" if needed is None else "eval/return_mean"]
                solves = score >= 0.9 and row["eval/episodes"] >= 100 if needed is None else score >= needed
                evaluations[row["step"] // EVALUATION_STEPS] = Evaluated(
                    row["step"], score, solves, row["eval/return_mean"]
                )
        return cls(list(evaluations.values()))

    @property
    def solved_at(self) -> int | None:
        return next((each.step for each in self.evaluations if each.solves), None)

    @property
    def later(self) -> list[Evaluated]:
        return [each for each in self.evaluations if each.step > (self.solved_at or math.inf)]

    def __str__(self) -> str:
        return thousands(self.solved_at) if self.solved_at else f">{thousands(self.evaluations[-1].step)}"


def thousands(steps: float) -> str:
    return f"{steps / 1000:,.0f}k" if math.isfinite(steps) else "unsolved"


def outcomes_of(task: str, agent: str) -> list[Outcome]:
    outcomes = [Outcome.of(run) for run in RUNS if (run.task, run.agent) == (task, agent)]
    return [outcome for outcome in outcomes if outcome.evaluations]


def table() -> str:
    lines = ["| Task | Agent | Steps to solve, by seed | Median | Later evaluations that pass | Last return |"]
    lines.append("|---" * 6 + "|")
    for task, agent in ((task, agent) for task in TASKS for agent in AGENTS):
        if outcomes := outcomes_of(task, agent):
            later = [each.solves for outcome in outcomes for each in outcome.later]
            steps = ", ".join(map(str, outcomes))
            median = thousands(statistics.median(each.solved_at or math.inf for each in outcomes))
            held = f"{sum(later)} of {len(later)}" if later else ""
            last = ", ".join(f"{each.evaluations[-1].mean_return:.3g}" for each in outcomes)
            lines.append(f"| {task} | {agent} | {steps} | {median} | {held} | {last} |")
    return "\n".join(lines) + "\n"


def figure() -> Figure:
    drawing = Figure(figsize=(13, 9), layout="constrained")
    panels = drawing.subplots(len(TASKS) // COLUMNS + 1, COLUMNS).ravel()
    for panel, (name, task) in zip(panels, TASKS.items(), strict=False):
        for agent, colour in reversed(COLOURS.items()):
            for outcome in outcomes_of(name, agent):
                steps, scores, *_ = zip(*outcome.evaluations, strict=True)
                panel.plot([step / 1000 for step in steps], scores, color=colour, linewidth=1.2, alpha=0.8)
        panel.axhline(task.solving_return or 0.9, color="grey", linestyle=":", linewidth=1)
        panel.set(title=name, xlabel="thousand steps", ylabel="return" if task.solving_return else "success", xlim=0)
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[len(TASKS) :]:
        panel.axis("off")
    lines = [Line2D([], [], color=colour, label=agent) for agent, colour in COLOURS.items()]
    panels[len(TASKS)].legend(handles=lines, title="One line for each seed", loc="center", frameon=False)
    return drawing


def write_report() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    text = table()
    (FOLDER / "table.md").write_text(text)
    figure().savefig(FOLDER / "learning.png", dpi=100)
    print(text)
