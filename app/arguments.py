"""Flags and YAML as people write them: presets by name, `1e6` for a count, a repeated key as a mistake."""

import argparse
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ..errors import InputError, require
from .presets import find_config

SCIENTIFIC = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
NAME_FLAGS = ("--run_dir", "--ckpt_path", "--out", "--map")
# Each setting that names a class, and a value of it that has no arguments.
BARE_CLASSES = {"model.lifelong": "null", "model.episodic": "none", "model.encoder": "Encoder"}


class PlainParser(argparse.ArgumentParser):
    """For the subcommands that build no agent."""

    def __init__(self, subcommand: str, description: str) -> None:
        super().__init__(f"explore57 {subcommand}", description=description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            require(str(key.value) not in seen, f"the key {key.value} is repeated on line {key.start_mark.line + 1}")
            seen.add(str(key.value))
        # A key with nothing after it, such as a section whose lines are commented out, sets nothing.
        node.value = [(key, value) for key, value in node.value if value.value != "" or value.style]
        return super().construct_mapping(node, deep)


def _scientific(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_Loader.add_constructor("!scientific", lambda _, node: _scientific(node.value))
_Loader.yaml_implicit_resolvers = {
    first: [("!scientific", SCIENTIFIC), *resolvers]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def load_yaml(text: str, source: object = "the run's config") -> dict[str, Any]:
    try:
        settings = yaml.load(text, _Loader) or {}
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"cannot read {source}: {error}") from None
    require(isinstance(settings, dict), f"{source} must hold `key: value` lines")
    return dict(settings)


def normalized(arguments: list[str]) -> list[str]:
    """The same command line in forms that the parser takes."""
    words = [
        word for argument in arguments for word in (argument.split("=", 1) if _is_joined(argument) else [argument])
    ]
    result: list[str] = []
    for flag, value in zip(["", *words], words, strict=False):
        if flag in ("-c", "--config"):
            result[-1:] = [word for text in _config_texts(find_config(value)) for word in ("--config", text)]
        else:
            result.append(str(_scientific(value)) if SCIENTIFIC.match(value) and flag not in NAME_FLAGS else value)
    return result


def with_own_defaults(arguments: list[str]) -> list[str]:
    """Starts each newly named class from its own defaults. jsonargparse 4 hands it those of the class before."""
    result: list[str] = []
    latest: dict[str, str] = {}
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        flag, value = word.split("=", 1) if "=" in word else (word, following)
        with suppress(yaml.YAMLError):  # the parser will say what is wrong
            for key, path in flatten({flag: yaml.safe_load(value)} if flag.startswith("--") else {}).items():
                key, name = re.sub(r"^--(config\.)?|\.class_path$", "", key), str(path).rpartition(".")[2]
                if key in BARE_CLASSES and latest.get(key) != name:
                    result.append(f"--{key}={BARE_CLASSES[key]}")
                    latest[key] = name
        result.append(word)
    return result


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _config_texts(path: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
    """That of its `base`, if it names one, and then its own."""
    require(path.resolve() not in above, f"{path} is its own base")
    try:
        settings = load_yaml(path.read_text(encoding="utf-8-sig"), path)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from None
    if base := settings.pop("base", None):
        yield from _config_texts(find_config(str(base), path.parent), (*above, path.resolve()))
    yield yaml.safe_dump(settings, sort_keys=False)


def _is_joined(argument: str) -> bool:
    flag, _, value = argument.partition("=")
    return flag == "--config" or (flag.startswith("--") and SCIENTIFIC.match(value) is not None)
