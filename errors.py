"""Failures that the command reports as one message."""


class InputError(ValueError):
    """A setting, environment or file that cannot be used. The command exits with status 2."""


class RunError(RuntimeError):
    """Training cannot go on; the last checkpoint stands. The command exits with status 1."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
