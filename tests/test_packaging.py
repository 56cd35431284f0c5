import csv
import tomllib
from pathlib import Path

from support import TESTS, documented

ROOT = TESTS.parent


def test_the_wheel_lists_every_source_folder():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    sources = [path for top in ("app", "callbacks", "datamodules", "modules") for path in (ROOT / top).rglob("*.py")]
    folders = {".".join(("explore57", *path.parent.relative_to(ROOT).parts)) for path in sources}
    assert set(listed) == {"explore57", *folders}


def test_the_documented_python_example_runs():
    names = documented("lightning.md")
    assert names["data"].env_steps == 3008
    assert names["results"][0]["episodes"] == 100
    assert names["best"].best_model_path
    assert {"eval/return_mean", "loss/world_model"} <= set(next(csv.reader(next(Path().rglob("metrics.csv")).open())))
