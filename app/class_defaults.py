"""A class chosen by `class_path` starts from its own defaults.

jsonargparse 4 hands it the settings of the class that it replaces, so SPR would get our horizon of 1 instead of its 5.
Version 5 does as this module does, and 4 has no public switch that covers every way of naming a class.
"""

from typing import Any

from jsonargparse import _typehints

_discard = _typehints.discard_prior_init_args


def _discard_on_change(parser: Any, previous: Any, value: Any, mode: str | None = None) -> None:
    has_changed = previous and previous["class_path"] not in (None, value["class_path"])
    _discard(parser, previous, value, mode or ("discard" if has_changed else None))  # type: ignore[no-untyped-call]


def use_own_defaults() -> None:
    _typehints.discard_prior_init_args = _discard_on_change
