"""A command line, with its presets and files laid out in the order in which they apply."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError, require
from .arguments import SCIENTIFIC, flatten, load_yaml, scientific
from .presets import METHODS, PRESETS, TASKS, find_config

NAME_FLAGS = ("--run_dir", "--ckpt_path", "--out", "--map")
# Each setting that names a class, and a value of it that has no arguments.
BARE_CLASSES = {"model.lifelong": "null", "model.episodic": "none", "model.encoder": "Encoder"}


class CommandLine:
    """The task preset comes first wherever it stands, so that it cannot undo a method, a file or a flag."""

    def __init__(self, arguments: list[str]) -> None:
        words = [part for word in arguments for part in (word.split("=", 1) if _is_joined(word) else [word])]
        self._configs: dict[Path, dict[str, Any]] = {}
        self._items: list[str | Path] = []
        chains = []
        for flag, value in zip(["", *words], words, strict=False):
            if flag in ("-c", "--config"):
                chains.append(self._read(find_config(value)))
                self._items[-1:] = [path for path in chains[-1] if path not in TASKS.values()]
            else:
                is_count = SCIENTIFIC.match(value) and flag not in NAME_FLAGS
                self._items.append(str(scientific(value)) if is_count else value)

        self.presets: dict[str, str] = {}
        for kind, known in (("task", TASKS), ("method", METHODS)):
            found = [[path for path in chain if path in known.values()] for chain in chains]
            if longest := max(found, key=len, default=[]):
                for other in (chain[-1] for chain in found if chain and chain[-1] not in longest):
                    raise InputError(f"{longest[-1].stem} and {other.stem} are both {kind} presets: give one of them")
                self.presets[kind] = longest[-1].stem
                self._items[:0] = longest if known is TASKS else []

    @property
    def words(self) -> list[str]:
        """In forms that the parser takes."""
        texts = {path: ["--config", yaml.safe_dump(each, sort_keys=False)] for path, each in self._configs.items()}
        return [word for item in self._items for word in (texts[item] if isinstance(item, Path) else [item])]

    @property
    def budget_flags(self) -> list[str]:
        pairs = zip(["", *self._items], self._items, strict=False)
        return [f"--steps={value}" for flag, value in pairs if flag == "--steps"]

    @property
    def settings(self) -> list[Any]:
        """What it gives apart from places and the budget: flags, the names of presets, and the content of files."""
        skipped = (*NAME_FLAGS, "--steps", "--inherit")
        pairs = zip(["", *self._items], self._items, strict=False)
        items = [item for flag, item in pairs if flag not in skipped and item not in skipped]
        return [
            item if isinstance(item, str) else item.stem if item in PRESETS.values() else self._configs[item]
            for item in items
        ]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.settings, default=str).encode()).hexdigest()[:16]

    @property
    def names_a_task(self) -> bool:
        return bool(self._configs) or "--data.env" in self._items

    def _read(self, path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
        """Its bases, and then itself."""
        require(path.resolve() not in above, f"{path} is its own base")
        try:
            self._configs[path] = settings = load_yaml(path.read_text(encoding="utf-8-sig"), path)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"cannot read {path} as UTF-8 text: {error}") from None
        base = settings.pop("base", None)
        return [*(self._read(find_config(str(base), path.parent), (*above, path.resolve())) if base else []), path]


def with_own_defaults(words: list[str]) -> list[str]:
    """Starts each newly named class from its own defaults. jsonargparse 4 hands it those of the class before."""
    result: list[str] = []
    latest: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, value = word.split("=", 1) if "=" in word else (word, following)
        with suppress(yaml.YAMLError):  # the parser will say what is wrong
            for key, path in flatten({flag: yaml.safe_load(value)} if flag.startswith("--") else {}).items():
                key, name = re.sub(r"^--(config\.)?|\.class_path$", "", key), str(path).rpartition(".")[2]
                if key in BARE_CLASSES and latest.get(key) != name:
                    result.append(f"--{key}={BARE_CLASSES[key]}")
                    latest[key] = name
        result.append(word)
    return result


def _is_joined(word: str) -> bool:
    """Whether it is `--flag=value`, with a value that could not be taken for a flag on its own."""
    return re.fullmatch(r"--[\w.]+=[^-].*", word, re.DOTALL) is not None and not word.startswith("--print_config")
