"""Packaged configurations, which `--config` finds by name."""

from difflib import get_close_matches
from pathlib import Path

from ...datamodules.errors import InputError

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
BASES = {"demo": ["minigrid"], "atari-small": ["atari"], "atari-100k": ["atari", "atari-small"]}


def find_configs(name: str) -> list[Path]:
    """The preset of that name, after any that it builds on; or else the file."""
    if name in PRESETS:
        return [PRESETS[each] for each in (*BASES.get(name, ()), name)]
    if Path(name).is_file():
        return [Path(name)]
    hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, PRESETS, n=1))
    raise InputError(f"{name} is neither a file nor a preset ({', '.join(PRESETS)}).{hint}")
