"""Flags and YAML as people write them: `1e6` for a count, a repeated key as a mistake."""

import argparse
import re
from collections.abc import Mapping
from typing import Any, NoReturn

import yaml

from ..errors import InputError, require

SCIENTIFIC = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")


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


def scientific(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_Loader.add_constructor("!scientific", lambda _, node: scientific(node.value))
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


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
