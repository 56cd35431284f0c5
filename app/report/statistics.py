"""Estimates over seeds, with 95% percentile bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from ...datamodules.envs.atari import has_human_score, human_normalized
from ...datamodules.spec import Array
from .runs import Groups, Run, require_same

RESAMPLES = 2000
CURVE_POINTS = 200


class Estimate(NamedTuple):
    """Without two seeds in every sample, the bounds are NaN."""

    value: Array
    low: Array
    high: Array


def estimate(samples: Sequence[Array], statistic: Callable[[Sequence[Array]], Array]) -> Estimate:
    """Each sample has its seeds on the last axis, and is resampled on its own: the bootstrap is stratified."""
    value = statistic(samples)
    if min(sample.shape[-1] for sample in samples) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    result = stats.bootstrap(
        samples, lambda *drawn, axis: statistic(drawn), n_resamples=RESAMPLES, axis=-1, method="percentile", rng=0
    )
    return Estimate(value, np.asarray(result.confidence_interval.low), np.asarray(result.confidence_interval.high))


def means(samples: Sequence[Array]) -> Array:
    return np.array([sample.mean(-1) for sample in samples])


def mean(samples: Sequence[Array]) -> Array:
    return np.asarray(means(samples).mean(0))


def capped_mean(games: Sequence[Array]) -> Array:
    return np.asarray(means(games).clip(0, 1).mean(0))


def median(games: Sequence[Array]) -> Array:
    return np.asarray(np.median(means(games), axis=0))


def interquartile_mean(games: Sequence[Array]) -> Array:
    return np.asarray(stats.trim_mean(np.concatenate(games, axis=-1), 0.25, axis=-1))


AGGREGATES = {"Mean": mean, "Capped mean": capped_mean, "Median": median, "Interquartile mean": interquartile_mean}


def mean_curve(runs: Sequence[Run], metric: str) -> tuple[Array, Estimate] | None:
    """Over the steps that all seeds cover, so that no seed drops out of the mean."""
    curves = [curve for run in runs if (curve := run.curve(metric))]
    start, end = max(map(min, curves), default=0), min(map(max, curves), default=0)
    steps = np.unique([step for curve in curves for step in curve if start <= step <= end])
    if not len(steps):
        return None
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, CURVE_POINTS).round().astype(int))]
    values = np.stack([np.interp(steps, list(curve), list(curve.values())) for curve in curves], axis=-1)
    return steps, estimate([values], mean)


def atari_aggregates(groups: Groups) -> tuple[list[str], dict[str, dict[str, Estimate]]]:
    """The games that every method has finished, and each method's human-normalised aggregates over them."""
    scored: dict[str, dict[str, list[Run]]] = {}
    runs = [run for methods in groups.values() for seeds in methods.values() for run in seeds]
    runs = [run for run in runs if has_human_score(run.env, run.protocol) and np.isfinite(run.final_return)]
    for run in runs:
        require_same(runs[0], run, lambda each: {"steps": each.settings["steps"], **each.protocol})
        scored.setdefault(run.method, {}).setdefault(run.task, []).append(run)
    games = [task for task in groups if scored and all(task in by_game for by_game in scored.values())]

    def aggregates(by_game: dict[str, list[Run]]) -> dict[str, Estimate]:
        scores = [np.array([human_normalized(run.env, run.final_return) for run in by_game[game]]) for game in games]
        return {name: estimate(scores, statistic) for name, statistic in AGGREGATES.items()}

    return games, {method: aggregates(by_game) for method, by_game in scored.items() if games}
