"""Times training while its MLflow server answers, and while it hangs for a minute. Run it on a quiet machine.

python benchmarks/outage.py
"""

import os
import socket
import statistics
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import psutil
from mlflow import MlflowClient
from timing import COMMAND, scratch_folder

from explore57.files import read_rows

SECONDS_UP, SECONDS_AWAY = 20, 60
METRIC = "speed/steps_per_second"


def rates() -> list[float]:
    return [row[METRIC] for row in read_rows(Path("run/metrics.jsonl"))[0] if METRIC in row]


def pace(seconds: float) -> float:
    before = len(rates())
    time.sleep(seconds)
    return statistics.median(rates()[before:])


def main() -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    serve = ["mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    server = psutil.Popen([sys.executable, "-m", *serve, "--backend-store-uri=sqlite:///mlflow.db"], **quiet)
    os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
    fit = ["fit", "--steps=1e9", "--reporting.every=1000", "--evaluation.episodes=0", "--run_dir=run"]
    training = subprocess.Popen([*COMMAND, *fit], **quiet)
    try:
        while not Path("run/mlflow_run_id").exists():
            assert (server.poll(), training.poll()) == (None, None)
            time.sleep(1)
        up, family = pace(SECONDS_UP), [server, *server.children(recursive=True)]
        for process in family:
            process.suspend()
        away = pace(SECONDS_AWAY)
        for process in family:
            process.resume()
        training.terminate()
        training.wait()
        arrived = MlflowClient().get_metric_history(Path("run/mlflow_run_id").read_text(), METRIC)
        print(
            f"{up:,.0f} steps/s with the server, {away:,.0f} without; {len(arrived)} of {len(rates())} points arrived"
        )
    finally:
        for process in [training, *server.children(recursive=True), server]:
            process.kill()


if __name__ == "__main__":
    with scratch_folder() as folder, chdir(folder):
        main()
