"""A run's folder is data: its stored settings may name code, but none that came with it."""

from collections.abc import Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ..errors import require


def require_no_code_from(folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse any text in `stored` that would import a file in `folder`, unless the user has `given` it too."""
    for text in set(_texts(stored)) - set(_texts(given)):
        for file in _files_behind(text.partition(":")[0]):
            require(
                not file.resolve().is_relative_to(folder.resolve()),
                f"the stored setting {text} would run {file}, which came with the run: "
                "if you trust it, repeat that setting on the command line",
            )


def _texts(setting: Any) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, Mapping | list | tuple):
        for child in setting.values() if isinstance(setting, Mapping) else setting:
            yield from _texts(child)


def _files_behind(dotted_name: str) -> Iterator[Path]:
    """Those that importing it would run, found without running them."""
    folders = None
    for name in dotted_name.split("."):
        if not name.isidentifier() or not (spec := PathFinder.find_spec(name, folders)):
            return
        if spec.origin:
            yield Path(spec.origin)
        folders = list(spec.submodule_search_locations or [])
