"""Failures that the command reports as one message, and the checks that raise them."""

import math


class InputError(ValueError):
    """A setting, environment or file that cannot be used. The command exits with status 2."""


class RunError(RuntimeError):
    """Training cannot go on; the last checkpoint stands. The command exits with status 1."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_within(low: float, high: float = math.inf, /, **settings: float | None) -> None:
    """Refuse any setting that is not finite and in [low, high]."""
    bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
    for name, value in settings.items():
        is_valid = value is not None and math.isfinite(value) and low <= value <= high
        require(is_valid, f"{name} must be {bounds}, not {value}")


def given(**settings: float | None) -> dict[str, float]:
    """Those of the optional settings that are set."""
    return {name: value for name, value in settings.items() if value is not None}


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        require(0 < value < math.inf, f"{name} must be above 0, not {value}")
