"""Wrappers named in a config, and the statistics that normalising ones keep."""

import inspect
import pkgutil
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward
from gymnasium.wrappers.utils import RunningMeanStd

from ...errors import InputError, require

Statistics = list[dict[str, Any]]  # builtins only, for each normalising wrapper from the outside in


def wrap(env: gym.Env[Any, Any], wrapper: Any) -> gym.Env[Any, Any]:
    """`wrapper` is a class, its path, or a mapping of `class_path` and `init_args`."""
    path, arguments = (
        (wrapper["class_path"], wrapper.get("init_args", {})) if isinstance(wrapper, dict) else (wrapper, {})
    )
    kind = pkgutil.resolve_name(path) if isinstance(path, str) else path
    require(isinstance(kind, type) and issubclass(kind, gym.Wrapper), f"{path} is no subclass of gymnasium.Wrapper")
    types = {name: str(parameter.annotation) for name, parameter in inspect.signature(kind).parameters.items()}
    for name in arguments:  # a stored config could name any function
        is_function = "Callable" in types.get(name, "") and isinstance(arguments[name], str | dict)
        require(not is_function, f"{path} takes a function as {name}: write a subclass that passes it, and name that")
    tuples = {
        name: tuple(each)
        for name, each in arguments.items()
        if isinstance(each, list) and "tuple" in types.get(name, "")
    }
    try:
        wrapped: gym.Env[Any, Any] = kind(env, **arguments | tuples)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}" if str(error) else f"it does not fit {env.observation_space}"
        raise InputError(f"cannot apply {path}: {cause}") from error
    return wrapped


def layers(env: gym.Env[Any, Any]) -> Iterator[gym.Env[Any, Any]]:
    """From the outermost wrapper down to the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def running_statistics(env: gym.Env[Any, Any]) -> Statistics:
    return [
        {name: np.asarray(getattr(moments, name)).tolist() for name in ("mean", "var", "count")}
        for _, moments in _normalisers(env)
    ]


def fix_statistics(env: gym.Env[Any, Any], statistics: Statistics) -> None:
    """From here on they stay as given. Drifting ones would also change the meaning of what replay holds."""
    normalisers = list(_normalisers(env))
    require(
        len(normalisers) == len(statistics),
        f"the run had {len(statistics)} normalising wrappers, not {len(normalisers)}",
    )
    for (wrapper, moments), saved in zip(normalisers, statistics, strict=True):
        moments.mean, moments.var, moments.count = np.array(saved["mean"]), np.array(saved["var"]), saved["count"]
        wrapper.update_running_mean = False


def _normalisers(env: gym.Env[Any, Any]) -> Iterator[tuple[Any, RunningMeanStd]]:
    for layer in layers(env):
        if isinstance(layer, NormalizeObservation):
            yield layer, layer.obs_rms
        elif isinstance(layer, NormalizeReward):
            yield layer, layer.return_rms
