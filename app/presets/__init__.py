"""Packaged configurations, which `--config` finds by name: tasks, and methods to use on them."""

from difflib import get_close_matches
from pathlib import Path

from ...errors import InputError

TASKS, METHODS = (
    {path.stem: path for path in sorted(Path(__file__).with_name(kind).glob("*.yaml"))} for kind in ("tasks", "methods")
)
PRESETS = TASKS | METHODS


def find_config(name: str, folder: Path = Path()) -> Path:
    """The preset of that name, or else the file."""
    if name in PRESETS or (folder / name).is_file():
        return PRESETS.get(name, folder / name)
    hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, PRESETS, n=1))
    raise InputError(f"{name} is neither a file nor a preset ({', '.join(PRESETS)}).{hint}")
