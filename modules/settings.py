"""The settings under `--model`, and their plain form, in which files keep them."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Annotated, Any, Literal

from jsonargparse import ArgumentError, ArgumentParser
from torch import nn

from ..errors import InputError, require
from ..ranges import Count, Positive, Range, Weight, checked
from .curiosity import Dimensions, EpisodicDimensions, EpisodicNovelty, LifelongNovelty, OptimisticByol
from .curiosity.neighbours import NEIGHBOURS
from .family import PolicyFamily
from .networks.encoders import Encoder, EncoderInputs
from .networks.sizes import NetworkSizes
from .reward import RewardSettings
from .targets import Backup

FULL_RATE, WIDEST_AT_FULL_RATE = 2e-3, 128
EpisodicName = Literal["new_place", "first_visit", "nearest_neighbours", "auto", "rare_pixels", "none"]


@dataclass(frozen=True, kw_only=True)
class ActingSettings:
    network: NetworkSizes = NetworkSizes()
    family: PolicyFamily = PolicyFamily()
    backup: Backup = Backup()
    encoder: Callable[[EncoderInputs], Encoder] = Encoder
    """The class that turns observations into embeddings."""
    episodic: EpisodicName | Callable[[EpisodicDimensions], EpisodicNovelty] = "new_place"
    """The novelty within an episode. `auto` is `first_visit` for discrete observations, else `nearest_neighbours`."""
    episodic_memory: Annotated[int, Range(NEIGHBOURS)] = 4096
    """The latest steps of an episode, or its latest places, that the episodic novelty remembers."""
    repeat_penalty: Weight = 0.05
    """While acting, Q_i loses this for each time the episode took that action at that place."""
    exact_repeats: bool = False
    """For the repeat penalty, a place is an observation's bytes, and not a region of the learned features."""


@dataclass(frozen=True, kw_only=True)
class LossSettings:
    lifelong: Callable[[Dimensions], LifelongNovelty] | None = OptimisticByol
    """The model whose errors are the lifelong novelty, or null for none."""
    normalize_td_errors: bool = True
    """Divide each head's and arm's TD errors by their moving size, in the loss and in the priorities."""
    inverse_dynamics_weight: Weight = 0.01
    """The weight of the loss for predicting the action between two embeddings. It trains the episodic features."""
    overlap_weight: Weight = 0.03
    """The weight of the losses that keep the embeddings and the features apart, and the features free of noise."""


@dataclass(frozen=True, kw_only=True)
class OptimizerSettings:
    optimizer: Literal["soap", "adam"] = "soap"
    """`soap` is Adam in the eigenbasis of each layer's gradient covariances."""
    learning_rate: Positive | None = None
    """The optimizer's step size. By default 2e-3, and less in proportion for an embedding wider than 128."""
    adam_epsilon: Positive = 1e-8
    """Added to the gradients' deviation by either optimizer."""
    max_gradient_norm: Positive = 40.0
    """Gradients with a larger norm are scaled down to this one."""
    target_rate: Annotated[Positive, Range(0, 1)] = 0.2
    """The share of the online weights that the target network takes on in each of its updates."""
    target_period: Count = 1
    """Optimizer steps between the target network's updates. With a `target_rate` of 1, it is a periodic copy."""


@checked
@dataclass(frozen=True, kw_only=True)
class AgentSettings(OptimizerSettings, LossSettings, RewardSettings, ActingSettings):
    """The networks, the rewards, the losses and the optimizer."""

    @property
    def step_size(self) -> float:
        """The learning rate in force. At the full rate, a wide embedding collapses where frames differ little."""
        return self.learning_rate or FULL_RATE * min(1, WIDEST_AT_FULL_RATE / self.network.embedding)


def from_plain[Settings](kind: type[Settings], plain: dict[str, Any]) -> Settings:
    """It imports the classes that `plain` names."""
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(kind, "model")
    try:
        parsed = parser.parse_object({"model": plain})
        for key, path in parsed.items():  # the parser would build any class that can be called, with any arguments
            if key.endswith(".class_path"):
                require(issubclass(pkgutil.resolve_name(path), nn.Module), f"{key} cannot be {path}")
        settings: Settings = parser.instantiate(parsed).model
    except ArgumentError as error:
        raise InputError(f"cannot use the stored settings: {error}") from None
    return settings


def to_plain(setting: Any) -> Any:
    """Builtins only. What has no importable name, such as a lambda, becomes a text that `from_plain` refuses."""
    if isinstance(setting, type):
        return {"class_path": f"{setting.__module__}.{setting.__qualname__}"}
    if isinstance(setting, partial) and isinstance(setting.func, type) and not setting.args:
        return to_plain(setting.func) | {"init_args": to_plain(setting.keywords)}
    if is_dataclass(setting):
        return to_plain(vars(setting))
    if isinstance(setting, dict):
        return {name: to_plain(value) for name, value in setting.items()}
    if isinstance(setting, list | tuple):
        return list(map(to_plain, setting))
    return setting if type(setting) in (bool, int, float, str, type(None)) else str(setting)
