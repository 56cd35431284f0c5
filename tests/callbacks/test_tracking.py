import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from mlflow import MlflowClient

from explore57.callbacks.metrics_file import MetricsFile
from explore57.files import read_rows

from support import TINY_FLAGS, contents, curve, finish, free_port, launch, summary, wait_until


def test_half_a_line_and_replayed_steps_leave_the_record_whole():
    path = Path("metrics.jsonl")
    MetricsFile(path).log_metrics({"x": 1}, step=10)
    path.write_text(path.read_text() + '{"step": 20, "x"')
    assert len(read_rows(path)[0]) == 1
    restarted = MetricsFile(path)
    for step in (5, 10, 15):
        restarted.log_metrics({"x": 2}, step=step)
    assert curve(".", "x") == [(10, 1), (15, 2)]


def test_telemetry_is_off_before_mlflow_loads(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    code = "import explore57, os, sys; print(os.environ['MLFLOW_DISABLE_TELEMETRY'], 'mlflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["true", "False"]


def test_eight_runs_start_at_once_on_a_new_store():
    for process in [launch("fit", *TINY_FLAGS, "--steps", 100, "--run_dir", f"run{index}") for index in range(8)]:
        finish(process)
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
