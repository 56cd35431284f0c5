"""A run's stored settings, and which of them may change once it has begun."""

from collections.abc import Mapping
from typing import Any

from ..errors import require
from .arguments import flatten

# These shape the weights, or the meaning of what replay holds.
FIXED_PREFIXES = ("model.", "data.env_kwargs", "optimizer", "lr_scheduler")
FIXED_KEYS = ("data.env", "data.sequence_length", "data.burn_in", "data.sequence_period", "data.priority_exponent")


def require_same_run(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    before, after = flatten(saved), flatten(wanted)
    for key in before | after:
        require(
            before.get(key) == after.get(key) or not (key in FIXED_KEYS or key.startswith(FIXED_PREFIXES)),
            f"this run has {key} = {before.get(key)}, and cannot continue with {after.get(key)}: "
            "restore the setting, or choose another run_dir",
        )
