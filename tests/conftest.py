import gc
import os
import shutil
import sys

import pytest
import torch

from explore57.app.main import main
from explore57.callbacks.mlflow_store import SQLITE, open_experiment

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "made here" / "mlflow.db"
    path.parent.mkdir()
    open_experiment(f"{SQLITE}{path}", "explore57")
    return path.parent.rename(path.parent.with_name("moved")) / path.name  # so that each copy keeps its own artifacts


@pytest.fixture
def store(_empty_store, tmp_path):
    """A ready MLflow database in the working directory: creating one takes seconds."""
    return f"{SQLITE}{shutil.copy(_empty_store, tmp_path)}"


@pytest.fixture
def command(store, monkeypatch, capsys):
    """Runs the command in this process, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["explore57", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as stopped:
            main()
        gc.unfreeze()  # or the garbage of earlier tests would never be freed
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed
        return printed

    return run
