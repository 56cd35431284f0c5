import json
import shutil
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qs

import psutil
import pytest
from mlflow import MlflowClient

from explore57.callbacks.mlflow_store import sqlite_uri

from support import TINY_FLAGS, contents, curve, finish, fork, free_port, join, launch, summary, tracked, wait_until

FIT = ["fit", *TINY_FLAGS, "--reporting.every=50", "--run_dir=run"]


def test_telemetry_is_off_before_mlflow_loads(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    code = "import explore57, os, sys; print(os.environ['MLFLOW_DISABLE_TELEMETRY'], 'mlflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["true", "False"]


@pytest.mark.parametrize(("episodes", "metric"), [(2, "eval/return_mean"), (0, "train/return_mean")])
def test_the_printed_link_names_the_runs_return(command, store, episodes, metric):
    printed = command(*FIT, "--steps=200", f"--evaluation.episodes={episodes}").out
    query = parse_qs(printed.partition("#/metric?")[2].strip())
    assert json.loads(query["runs"][0]) == [summary("run")["mlflow_run_id"]]
    assert json.loads(query["plot_metric_keys"][0]) == [metric]
    assert tracked(store, "run", metric)


def test_eight_runs_start_at_once_on_a_new_store():
    for process in [fork("fit", *TINY_FLAGS, "--steps", 100, "--run_dir", f"run{index}") for index in range(8)]:
        join(process, 0)
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    runs = client.search_runs([client.get_experiment_by_name("explore57").experiment_id])
    assert [(run.info.status, run.data.metrics["replay/steps"]) for run in runs] == [("FINISHED", 100)] * 8


@contextmanager
def mlflow_server(store, port):
    def is_up():
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=1).status == 200

    flags = ["--backend-store-uri", store, "--host", "127.0.0.1", "--port", port, "--workers", 1]
    server = launch(
        "server", *flags, command=[sys.executable, "-m", "mlflow"], env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    )
    try:
        wait_until(is_up)
        yield
    finally:
        for process in [*psutil.Process(server.pid).children(recursive=True), server]:
            process.kill()
        server.communicate()


def test_training_outlasts_a_lost_server_and_no_point_or_password_goes_astray(store):
    port, client = free_port(), MlflowClient(store)
    env = {"MLFLOW_TRACKING_URI": f"http://user:hunter2@127.0.0.1:{port}", "MLFLOW_EXPERIMENT_NAME": "served"}

    def sent():
        id_file = Path("run/mlflow_run_id")
        points = client.get_metric_history(id_file.read_text(), "replay/steps") if id_file.exists() else []
        return sorted((point.step, point.value) for point in points)

    with mlflow_server(store, port):
        process = launch("fit", *TINY_FLAGS, "--steps", "1e9", "--reporting.every", 500, "--run_dir", "run", env=env)
        wait_until(sent)
    before = len(curve("run", "replay/steps"))
    wait_until(lambda: len(curve("run", "replay/steps")) > before + 10)
    with mlflow_server(store, port):
        process.terminate()
        output = finish(process, status=143)

    assert sent() == curve("run", "replay/steps")
    assert client.get_run(summary("run")["mlflow_run_id"]).info.status == "KILLED"
    assert "MLflow failed" in output
    assert "hunter2" not in output
    assert not any(b"hunter2" in content for content in contents(".").values())


def is_whole(store, folder):
    return tracked(store, folder, "train/updates") == curve(folder, "train/updates") != []


@pytest.mark.parametrize("deleted", ["experiment", "run"])
def test_what_was_deleted_in_mlflow_blocks_no_point(command, store, deleted):
    command(*FIT, "--steps=100")
    client = MlflowClient(store)
    run = client.get_run(summary("run")["mlflow_run_id"]).info
    client.delete_run(run.run_id) if deleted == "run" else client.delete_experiment(run.experiment_id)
    command(*FIT, "--steps=200")
    assert is_whole(store, "run")
    assert client.get_run(summary("run")["mlflow_run_id"]).info.lifecycle_stage == "active"


def test_an_unwritable_artifact_location_blocks_no_point_and_the_advice_works(command, store, caplog):
    Path("mlartifacts").write_text("in the way")
    command(*FIT, "--steps=100")
    client, run_id = MlflowClient(store), summary("run")["mlflow_run_id"]
    assert is_whole(store, "run")
    assert (client.get_run(run_id).info.status, client.get_run(run_id).data.params["steps"]) == ("FINISHED", "100")
    assert "failed to take the config and videos" in caplog.text
    assert "run the same command" in caplog.text
    Path("mlartifacts").unlink()
    command(*FIT, "--steps=100")
    assert [each.path for each in client.list_artifacts(run_id)] == ["config.yaml"]


def test_names_that_mlflow_refuses_arrive_under_the_nearest_that_it_takes(command, store):
    command(*FIT, "--steps=100", "--trainer.callbacks=probes.OddNames")
    assert is_whole(store, "run")
    metrics = MlflowClient(store).get_run(summary("run")["mlflow_run_id"]).data.metrics
    assert metrics | {"gain _dB_": 1, "gain _dB__": 2, "up": 3, "logged/time": 4, "x" * 240: 5} == metrics


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_keeps_its_artifacts(command, monkeypatch, tmp_path, carry):
    Path("old").mkdir()
    monkeypatch.chdir(Path(shutil.move("mlflow.db", "old")).parent)
    command(*FIT, "--steps=100")
    monkeypatch.chdir(carry(tmp_path / "old", tmp_path / "new 100%20?"))
    command(*FIT, "--steps=100", "--run_dir=other")
    shutil.rmtree(tmp_path / "old", ignore_errors=True)
    client = MlflowClient(sqlite_uri(Path("mlflow.db").resolve()))
    for folder in ("run", "other"):
        assert [each.path for each in client.list_artifacts(summary(folder)["mlflow_run_id"])] == ["config.yaml"]


@pytest.mark.parametrize("moves_first", [False, True])
def test_a_copied_run_becomes_a_run_of_its_own_and_a_moved_one_stays_itself(command, store, moves_first):
    command(*FIT, "--steps=100")
    original = summary("run")["mlflow_run_id"]
    source = Path("run").rename("renamed") if moves_first else "run"
    shutil.copytree(source, "copy")
    command("fit", "--run_dir=copy", "--steps=300")
    shutil.move(source, "moved")
    command("fit", "--run_dir=moved", "--steps=200")
    assert summary("copy")["mlflow_run_id"] != summary("moved")["mlflow_run_id"] == original
    assert is_whole(store, "copy")
    assert is_whole(store, "moved")
