"""Runs, checkpoints and policies are data: their settings may name code, but none that came with them."""

import re
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from .errors import require

CONFIG_HEADER = "# explore57 run\n"
INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    *(str(Path(__file__).with_name(name)) for name in ("app", "modules", "callbacks", "datamodules")),
    *map(str, Path(__file__).parent.glob("*.py")),
)
MODULE_NAMED = re.compile(r"([\w.]+)(?::[\w/]|\.\w)")  # as in module:Id or module.Class


def holds_run(folder: Path) -> bool:
    config = folder / "config.yaml"
    return config.is_file() and config.read_text("utf-8-sig", errors="replace").startswith(CONFIG_HEADER)


def _wrappers_in(settings: Any) -> Any:
    data = settings.get("data") if isinstance(settings, dict) else None
    return data.get("wrappers") if isinstance(data, dict) else None


class ImportGuard:
    """While it is entered, nothing is imported from a run's folder, or from beside a file that it distrusts.

    It takes the place of Python's path finder. So it also hides such modules from a library's optional imports.

    Args:
        given: What the user wrote. The modules that it names pass, and so does what those import themselves.
        only_installed: Let no other module pass, unless it is installed.
    """

    find_distributions = staticmethod(PathFinder.find_distributions)
    invalidate_caches = staticmethod(PathFinder.invalidate_caches)

    def __init__(self, given: Iterable[str] = (), *, only_installed: bool = False) -> None:
        self._named = {f"{name}." for text in given for name in MODULE_NAMED.findall(text)}
        self._folders = [Path("/")] if only_installed else []

    def distrust(self, source: Path, settings: Any) -> None:
        """Before `settings` from the file `source` are used. All of the download around it may have come with it."""
        folder = source.absolute().parent
        self._folders.append((folder.parent if folder.name == "checkpoints" else folder).resolve())
        if Path.cwd() in folder.parents:
            self._folders.append(Path(folder.relative_to(Path.cwd()).parts[0]).resolve())
        names = re.findall(r"'(?:class_path|env)': '(\w+)[.:]", repr(settings))
        for name in names + re.findall(r"'(\w+)[.:]\w", repr(_wrappers_in(settings))):  # some run as they are imported
            require(name not in sys.stdlib_module_names, f"{source} names Python's own module {name}")
        for named in set(MODULE_NAMED.findall(repr(settings))):
            folders = None
            for name in accumulate(named.split("."), "{}.{}".format):
                if not (spec := PathFinder.find_spec(name.rpartition(".")[2], folders)):
                    break
                require(
                    name in sys.modules or not self._hides(name, spec),
                    f"{source} names {spec.origin}, which came with the run or may have: if you trust it, "
                    "repeat that setting on the command line, or in Python import it first",
                )
                folders = list(spec.submodule_search_locations or [])

    def __enter__(self) -> Self:
        self._replaced = next(each for each in sys.meta_path if each is PathFinder or isinstance(each, ImportGuard))
        sys.meta_path[sys.meta_path.index(self._replaced)] = self
        return self

    def __exit__(self, *_: object) -> None:
        sys.meta_path[sys.meta_path.index(self)] = self._replaced

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and self._hides(name, spec):
            callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
            importer = next(file for file in callers if file != __file__ and "importlib" not in file)
            return spec if Path(importer).is_file() and self._is_foreign(importer) else None
        return spec

    def _hides(self, name: str, spec: ModuleSpec) -> bool:
        is_named = any(named.startswith(f"{name}.") for named in self._named)
        return spec.origin is not None and not is_named and self._is_foreign(spec.origin)

    def _is_foreign(self, file: str) -> bool:
        if any(file == path or file.startswith(f"{path}/") for path in INSTALLED):
            return False
        folders = {*Path(file).resolve().parents, *(Path(file).parent.resolve() / "_").parents}
        return any(folder in self._folders or holds_run(folder) for folder in folders)
