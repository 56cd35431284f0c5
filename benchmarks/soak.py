"""Kills a run with SIGKILL at random moments, and checks that it continues, keeps a true record and still learns.

python benchmarks/soak.py RANKS [KILLS]
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlflow import MlflowClient
from timing import COMMAND

from explore57.callbacks.checkpointing import read_checkpoint
from explore57.files import read_rows

STEPS = 200_000
SAVE_SECONDS = 0.3  # so often that some kills land inside a save
LONGEST_LIFE_SECONDS = 3.0


def saved_steps(checkpoint: Path) -> int:
    return read_checkpoint(checkpoint)["IterableDataModule"]["clock"]["env_steps"] if checkpoint.exists() else 0


def main(ranks: int, kills: int = 30) -> None:
    os.chdir(folder := tempfile.mkdtemp(prefix="explore57-soak-"))
    fit = [*COMMAND, "fit", "--config=minigrid", "--data.env=MiniGrid-DoorKey-6x6-v0", f"--steps={STEPS}"]
    fit += ["--run_dir=run", f"--trainer.devices={ranks}", "--evaluation.episodes=0"]
    fit += [f"--data.num_envs={16 // ranks}", f"--data.batch_size={16 // ranks}"]
    checkpoint, rng, mid_save = Path("run/checkpoints/last.ckpt"), random.Random(0), 0
    for kill in range(kills):
        before = saved_steps(checkpoint)
        process = subprocess.Popen([*fit, f"--checkpoint_seconds={SAVE_SECONDS}"], start_new_session=True)
        while saved_steps(checkpoint) == before:
            assert process.poll() is None, f"restart {kill} ended by itself, in {folder}"
            time.sleep(0.3)
        assert saved_steps(checkpoint) > before, f"restart {kill} began anew"
        time.sleep(rng.uniform(0, LONGEST_LIFE_SECONDS))
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        needed = read_checkpoint(checkpoint)["IterableDataModule"]["replay"]["files"]
        is_stale = {path.name for path in Path("run/replay").iterdir()} != set(needed)
        mid_save += is_stale or any(checkpoint.parent.glob("*.partial"))

    subprocess.run([*fit, "--checkpoint_seconds=120"], check=True)
    summary = json.loads(Path("run/summary.json").read_text())
    result = json.loads(subprocess.check_output([*COMMAND, "test", "--run_dir=run"]).splitlines()[-1])
    rows = read_rows(Path("run/metrics.jsonl"))[0]
    curve = [(row["step"], row["train/updates"]) for row in rows if "train/updates" in row]
    tracked = MlflowClient("sqlite:///mlflow.db").get_metric_history(summary["mlflow_run_id"], "train/updates")
    assert curve == sorted(dict(curve).items()) == sorted((point.step, point.value) for point in tracked), folder
    print(
        f"{ranks} rank(s): {kills} of {kills} restarts continued, {mid_save} of them from a kill inside a save; "
        f"{summary['replay_steps']:,} of {summary['env_steps']:,} steps in replay; success {result['success_rate']:.0%}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
