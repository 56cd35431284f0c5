"""Reading runs as far as they have got, and grouping those that may be pooled."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...datamodules.envs.atari import AGENT57_PROTOCOL, is_atari
from ...errors import InputError, require
from ...files import read_rows
from ...migrations import upgrade_settings
from ..arguments import flatten, load_yaml
from ..run_directory import RunDirectory, folder_name


class Criterion(NamedTuple):
    """A task is solved at the first evaluation whose `metric` reaches `threshold`."""

    metric: str = "eval/success_rate"
    threshold: float = 0.9


@dataclass(frozen=True)
class Run:
    folder: Path
    task: str
    method: str
    settings: dict[str, Any]  # flat
    rows: list[dict[str, Any]]
    is_finished: bool

    @property
    def seed(self) -> int:
        return int(self.settings["seed_everything"])

    @property
    def env(self) -> str:
        return str(self.settings["data.env"])

    @property
    def env_steps(self) -> int:
        return int(self.rows[-1]["step"])

    @property
    def protocol(self) -> dict[str, Any]:
        prefix = "data.env_kwargs."
        changes = {key.removeprefix(prefix): value for key, value in self.settings.items() if key.startswith(prefix)}
        return (AGENT57_PROTOCOL if is_atari(self.env) else {}) | changes

    @property
    def final_return(self) -> float:
        """That of the last evaluation, if the run is finished."""
        returns = self.curve("eval/return_mean")
        return returns[max(returns)] if returns and self.is_finished else math.nan

    def curve(self, metric: str) -> dict[int, float]:
        return {row["step"]: row[metric] for row in self.rows if metric in row}

    def solved_at(self, criterion: Criterion) -> float:
        """Infinite while it is unsolved."""
        scores = self.curve(criterion.metric)
        return min((step for step, score in scores.items() if score >= criterion.threshold), default=math.inf)


Groups = dict[str, dict[str, list[Run]]]  # by task, then by method


def find_runs(root: Path) -> tuple[list[Run], dict[Path, str]]:
    """The runs under `root`, and the trouble with each that has nothing to show."""
    require(root.is_dir(), f"there is no folder {root}")
    runs, troubles = [], {}
    copies = {*root.rglob("mlartifacts/*/artifacts")}  # MLflow's, of a run's config
    folders = {path.parent for path in root.rglob("config.yaml")} - copies
    for folder in sorted(folders | {log.with_suffix("") for log in root.rglob("seed-*.log")}):
        directory = RunDirectory(folder)
        try:
            if not folder.exists():
                raise InputError("it failed to start")
            if directory.holds_run():
                runs.append(_read(directory))
        except (ValueError, KeyError) as error:
            troubles[folder] = str(error) if isinstance(error, InputError) else f"its files are damaged ({error})"
    return runs, troubles


def group(runs: Sequence[Run]) -> Groups:
    groups: Groups = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: (run.task, run.method != "default", run.method, run.seed)):
        for peers in groups[run.task].values():
            require_same(peers[0], run, lambda each: {"env": each.env, **each.protocol})
        if seeds := groups[run.task][run.method]:
            shared = [key for key in run.settings if key.startswith("model.") and key in seeds[0].settings]
            require_same(seeds[0], run, lambda each, keys=shared: {key: each.settings[key] for key in keys})
            require(seeds[-1].seed != run.seed, f"{seeds[-1].folder} and {run.folder} would count as one seed twice")
        seeds.append(run)
    return groups


def require_same(first: Run, second: Run, aspect: Any) -> None:
    one, other = aspect(first), aspect(second)
    for key in one | other:
        require(
            one.get(key) == other.get(key),
            f"cannot pool {first.folder} ({key} = {one.get(key)}) with {second.folder} ({other.get(key)}): "
            "report on each apart",
        )


def _read(directory: RunDirectory) -> Run:
    settings = flatten(upgrade_settings(load_yaml(directory.stored_config() or "", directory.config)))
    rows, summary = read_rows(directory.metrics)[0], directory.read_summary()
    require(rows, "it has logged nothing yet")
    task, method = directory.place_in_sweep or (folder_name(settings["data.env"]), directory.path.resolve().name)
    is_finished = summary.get("finished", False)
    return Run(directory.path, task, method, settings, rows, is_finished)
