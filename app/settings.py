"""A run's stored settings, and which of them may change once it has begun."""

from collections.abc import Mapping
from typing import Any

from ..datamodules.errors import require
from .arguments import load_yaml

# These shape the weights, or the meaning of what replay holds.
FIXED_PREFIXES = ("model.", "data.env_kwargs")
FIXED_KEYS = ("data.env", "data.sequence_length", "data.burn_in", "data.sequence_period", "data.priority_exponent")

# What a run did before these settings existed. A stored config is complete, so only an older one lacks them.
EARLIER_BEHAVIOUR = {
    "model.familiar_share": 1.0,
    "model.network.waves": 0,
    "model.backup.advantage_learning": 0.0,
    "model.repeat_penalty": 0.0,
    "model.scale_rewards": False,
    "model.overlap_weight": 0.0,
    "model.optimizer": "adam",
}


def load_stored(text: str, source: object) -> dict[str, Any]:
    settings = load_yaml(text, source)
    present = flatten(settings)
    return settings | {key: value for key, value in EARLIER_BEHAVIOUR.items() if key not in present}


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def require_same_run(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    before, after = flatten(saved), flatten(wanted)
    for key in before | after:
        require(
            before.get(key) == after.get(key) or not (key in FIXED_KEYS or key.startswith(FIXED_PREFIXES)),
            f"this run has {key} = {before.get(key)}, and cannot continue with {after.get(key)}: "
            "restore the setting, or choose another run_dir",
        )
