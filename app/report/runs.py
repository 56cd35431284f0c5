"""Reading runs as far as they have got, and grouping those that may be pooled."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...datamodules.envs.atari import AGENT57_PROTOCOL, is_atari
from ...errors import InputError, require
from ...files import read_rows
from ...trust import holds_run
from ..run_directory import RunDirectory, folder_name, is_finished, place_in_sweep, saved_rows, short_key
from ..settings import ENV_KWARGS, affects_learning, differences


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
    summary: dict[str, Any]
    is_finished: bool

    @property
    def seed(self) -> int:
        return int(self.settings["seed_everything"])

    @property
    def env(self) -> str:
        return str(self.settings["data.env"])

    @property
    def env_steps(self) -> int:
        return int(self.summary.get("env_steps", self.rows[-1]["step"]))

    @property
    def protocol(self) -> dict[str, Any]:
        prefix = "data.env_kwargs."
        changes = {key.removeprefix(prefix): value for key, value in self.settings.items() if key.startswith(prefix)}
        changes |= {key: value for key, value in self.settings.items() if key.startswith("evaluation.env_kwargs.")}
        changes |= {"success_return": self.settings.get("data.success_return")}
        return (AGENT57_PROTOCOL if is_atari(self.env) else {}) | changes

    @property
    def recipe(self) -> dict[str, Any]:
        """All that two seeds of one method must share, apart from their budget."""
        recipe = {key: value for key, value in self.settings.items() if _shapes_the_result(key)}
        changes = [each for each in self.summary.get("changes", []) if _shapes_the_result(each["setting"])]
        words = (f"{each['setting']} was {each['from']} until step {each['step']:,}" for each in changes)
        return recipe | {"changes": "; ".join(words) or None, "has init_from": bool(self.settings.get("init_from"))}

    @property
    def varied(self) -> list[str]:
        """The settings that a sweep's grid has put in the names of its folders."""
        names = re.findall(r",([\w.-]+)=", "".join(self.folder.parts[-3:]))
        return [key for key in self.settings if {short_key(key), short_key(key).replace(".init_args", "")} & set(names)]

    @property
    def has_ended_early(self) -> bool:
        return self.is_finished and self.env_steps < self.settings["steps"]

    @property
    def final_return(self) -> float:
        """That of the final weights, if the run is finished."""
        return self.curve("eval/return_mean").get(self.env_steps, math.nan) if self.is_finished else math.nan

    def curve(self, metric: str) -> dict[int, float]:
        return {row["step"]: row[metric] for row in self.rows if metric in row}

    def solved_at(self, criterion: Criterion) -> float:
        """Infinite while it is unsolved."""
        scores = self.curve(criterion.metric)
        return min((step for step, score in scores.items() if score >= criterion.threshold), default=math.inf)


Groups = dict[str, dict[str, list[Run]]]  # by task, then by method


def find_runs(root: Path) -> tuple[list[Run], dict[Path, str]]:
    """The runs under `root`, and why each other one is left out."""
    require(root.is_dir(), f"there is no folder {root}")
    runs: list[Run] = []
    troubles: dict[Path, str] = {}
    for folder in _run_folders(root, troubles):
        try:
            runs.append(_read(RunDirectory(folder), root))
        except (ValueError, KeyError, TypeError, OSError) as error:
            troubles[folder] = str(error) if isinstance(error, InputError) else f"its files are damaged ({error})"
    return runs, troubles


def group(runs: Sequence[Run], *, same_budget: bool) -> Groups:
    groups: Groups = defaultdict(lambda: defaultdict(list))
    methods = [run.method for run in runs]  # they keep their order
    for run in sorted(runs, key=lambda run: (run.task, methods.index(run.method), run.seed)):
        for peers in groups[run.task].values():
            require_same(peers[0], run, lambda each: {"env": each.env, **each.protocol})
        if seeds := groups[run.task][run.method]:
            require_same(seeds[0], run, lambda each: each.recipe)
            for other in (each for each in seeds if same_budget and not (each.has_ended_early or run.has_ended_early)):
                require_same(other, run, lambda each: {"steps": each.settings["steps"]})
            require(seeds[-1].seed != run.seed, f"{seeds[-1].folder} and {run.folder} would count as one seed twice")
        seeds.append(run)
    return groups


def require_same(first: Run, second: Run, aspect: Any) -> None:
    one, other = aspect(first), aspect(second)
    for key in differences(one, other):
        raise InputError(
            f"cannot pool {first.folder} ({key} = {one.get(key)}) with {second.folder} ({other.get(key)}): "
            "report on each apart"
        )


def _shapes_the_result(key: str) -> bool:
    is_protocol = key.startswith(ENV_KWARGS)  # compared over the whole task, with its defaults filled in
    return (affects_learning(key) and not is_protocol) or key in ("trainer.devices", "trainer.num_nodes")


def _run_folders(root: Path, troubles: dict[Path, str]) -> Iterator[Path]:
    """It follows links, and enters no folder twice."""
    seen: dict[Path, Path] = {}
    for text, folders, files in os.walk(root, followlinks=True):
        folder = Path(text)
        if (first := seen.setdefault(folder.resolve(), folder)) != folder:
            troubles[folder], folders[:] = f"it is the same folder as {first}", []
            continue
        folders[:] = sorted(set(folders) - {"mlartifacts"}, key=lambda name: ((folder / name).is_symlink(), name))
        for path in (folder / name for name in files):
            if not path.exists():
                troubles[path] = "it is a broken link"
            elif path.match("seed-*.log") and not path.with_suffix("").exists():
                troubles[path.with_suffix("")] = "it failed to start"
        if "config.yaml" in files and holds_run(folder):
            yield folder
        elif {"summary.json", "metrics.jsonl"} <= set(files):
            troubles[folder] = "its config.yaml is missing, or has lost its first line"


def _read(directory: RunDirectory, root: Path) -> Run:
    settings, summary = directory.read_settings(), directory.read_summary()
    rows = read_rows(directory.metrics, strict=True)[0]
    require(rows, "it has logged nothing yet")
    require(rows := saved_rows(rows, directory.metrics, summary), "it has saved nothing yet")
    name = directory.path.relative_to(root).as_posix() if directory.path != root else root.resolve().name
    place = place_in_sweep(Path(os.path.abspath(directory.path)))  # noqa: PTH100 (a link goes by its own name)
    task, method = place or (folder_name(settings["data.env"]), name)
    return Run(directory.path, task, method, settings, rows, summary, is_finished(summary, settings, rows))
