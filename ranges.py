"""The range of a numeric setting, written in its type and checked when its class is built."""

import functools
import inspect
import math
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from .errors import require


@dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    includes_low: bool = True

    def __repr__(self) -> str:
        if self.high < math.inf:
            return f"between {self.low} and {self.high}"
        return f"at least {self.low}" if self.includes_low else f"above {self.low}"

    def check(self, **settings: float | None) -> None:
        """None passes: it stands for a setting that is left out."""
        for name, value in settings.items():
            if value is not None:
                is_inside = self.low <= value <= self.high and (self.includes_low or value != self.low)
                require(is_inside and value < math.inf, f"{name} must be {self}, not {value}")


Count = Annotated[int, Range(1)]
CountOrZero = Annotated[int, Range(0)]
Share = Annotated[float, Range(0, 1)]
Weight = Annotated[float, Range(0)]
Positive = Annotated[float, Range(0, includes_low=False)]


def checked[Class: type[Any]](cls: Class) -> Class:
    """Makes the constructor refuse an argument, or an item of one, that is outside the range in its annotation."""
    build, signature = cls.__init__, inspect.signature(cls.__init__)

    @functools.wraps(build)
    def check_and_build(*args: Any, **kwargs: Any) -> None:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            for allowed in _ranges(signature.parameters[name].annotation):
                for item in value if isinstance(value, list | tuple) else [value]:
                    allowed.check(**{name: item})
        build(*args, **kwargs)

    cls.__init__ = check_and_build
    return cls


def _ranges(annotation: Any) -> list[Range]:
    return [annotation] if isinstance(annotation, Range) else [r for arg in get_args(annotation) for r in _ranges(arg)]
