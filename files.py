"""Files that a crash cannot spoil: those replaced whole, and those that grow by whole lines."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from .errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")  # a sibling, as renames do not cross file systems
    try:
        partial.unlink(missing_ok=True)  # in a folder from someone else, it could be a link
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_text(path: Path, text: str) -> None:
    """A file that holds it already is left alone."""
    if not path.exists() or path.read_bytes() != text.encode():
        with atomic_write(path) as file:
            file.write(text.encode())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For a place that the user has chosen: a failure to write there is bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    with writing(path), atomic_write(path) as file:
        yield file


def read_rows(path: Path, offset: int = 0, *, strict: bool = False) -> tuple[list[dict[str, Any]], int]:
    """The whole lines from byte `offset` on, and the offset after them. Unless `strict`, damaged ones are skipped."""
    if not path.exists():
        return [], offset
    with path.open("rb") as file:
        file.seek(offset)
        text = file.read()
    text = text[: text.rfind(b"\n") + 1]
    rows = []
    for line in filter(bytes.strip, text.splitlines()):
        with suppress(*() if strict else (ValueError, TypeError, KeyError)):
            row = json.loads(line)
            rows.append(row | {"step": int(row["step"])})
    return rows, offset + len(text)
