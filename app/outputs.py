"""Files that the user has asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..datamodules.errors import InputError, require
from ..datamodules.files import atomic_write


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """Whatever goes wrong, an earlier file stays as it was."""
    require(not path.is_dir(), f"{path} is a folder")
    with _reporting_failure(path), atomic_write(path) as file:
        yield file


def make_folder(path: Path) -> None:
    with _reporting_failure(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
