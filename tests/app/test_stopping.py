"""Signals at awkward moments, on real processes."""

import json
import os
import signal
from functools import partial
from pathlib import Path

import psutil
import pytest

from explore57.datamodules.envs.vector import Environments
from explore57.datamodules.signals import STOP_SIGNALS

from probes import be_impatient, hang_up_under_nohup, signal_at
from support import TINY_FLAGS, curve, finish, fork, join, launch, summary, wait_until

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]
FAULTY = ["--data.env=toy_envs:Faulty-v0", "--data.num_envs=2"]
SLURM = {"SLURM_NTASKS": "1", "SLURM_JOB_NAME": "train", "SLURM_JOB_ID": "7", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    ("fault", "flags", "on_a_thread"),
    [
        ("{fault: hang, after: 100}", [], False),
        ("{fault: hang, after: 100}", [], True),
        ("{fault: hang, after: 100}", ["--data.env_subprocesses=true"], False),
        ("{fault: hang, after: 100}", ["--evaluation.every=200", "--evaluation.episodes=9999"], False),
        ("{fault: deadlock, after: 100}", [], False),
    ],
    ids=["in Python", "on a collector's thread", "in a worker", "in an evaluation", "in native code"],
)
def test_a_hung_environment_can_be_stopped_and_what_was_trained_is_saved(command, fault, flags, on_a_thread):
    process = fork(
        *FIT, *FAULTY, "--data.env_kwargs", fault, *flags, prepare=partial(be_impatient, on_a_thread=on_a_thread)
    )
    wait_until(lambda: Path("hangs").exists() or not process.is_alive())
    workers = psutil.Process(process.pid).children()
    process.terminate()
    join(process, 143)
    assert not [each for each in psutil.wait_procs(workers, timeout=5)[1] if each.status() != "zombie"]
    stopped = summary("run")
    assert stopped["env_steps"] == stopped["replay_steps"] >= 200
    assert stopped["updates"] > 0
    assert not curve("run", "eval/return_mean")
    command("fit", "--run_dir=run", "--steps", stopped["env_steps"] + 16, "--evaluation.episodes=0")


def test_a_signal_to_the_first_rank_saves_although_another_hangs(store):
    process = launch(*FIT, *FAULTY, "--data.env_kwargs={fault: hang, after: 100, rank: 1}", "--trainer.devices=2")
    wait_until(lambda: Path("hangs").exists() or process.poll() is not None)
    process.terminate()
    finish(process, status=143)
    assert summary("run")["env_steps"] == summary("run")["replay_steps"] >= 400


def test_a_closed_terminal_saves_the_run_unless_it_runs_under_nohup(store):
    join(fork(*FIT, "--steps=400", prepare=partial(signal_at, signal.SIGHUP, Environments, "step", 30)), 129)
    assert summary("run")["env_steps"] == 128
    join(fork(*FIT, prepare=hang_up_under_nohup), 0)
    assert summary("run")["finished"]


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_while_environments_load_under_slurm_saves_our_way(store, monkeypatch, number):
    for name, value in SLURM.items():
        monkeypatch.setenv(name, value)
    join(fork(*FIT, prepare=partial(signal_at, number, Environments, "reset", 1)), 128 + number)
    assert summary("run")["env_steps"] == 16
    assert not list(Path().rglob("hpc_ckpt*"))


def test_a_stray_hpc_checkpoint_is_neither_scored_nor_continued(command, monkeypatch):
    command(*FIT, "--steps=300", "--run_dir=other")
    Path("other/checkpoints/last.ckpt").rename("hpc_ckpt_1.ckpt")
    for name, value in SLURM.items():
        monkeypatch.setenv(name, value)
    command(*FIT, "--steps=100")
    assert json.loads(command("test", "--run_dir=run", "--episodes=1").out)["env_steps"] == 100


def test_fit_leaves_the_signal_handlers_as_it_found_them(command):
    before = [signal.getsignal(number) for number in STOP_SIGNALS]
    command(*FIT, "--steps=16")
    assert [signal.getsignal(number) for number in STOP_SIGNALS] == before


def test_a_background_video_that_fails_is_reported(command, monkeypatch, caplog):
    Path("python").write_text("#!/bin/sh\necho 'explore57: error: it cannot render' >&2; exit 2\n")
    Path("python").chmod(0o755)
    monkeypatch.setattr("sys.executable", str(Path("python").resolve()))
    monkeypatch.setattr("explore57.callbacks.recording.LOWEST_PRIORITY", os.nice(0))
    flags = ["--data.env=DeepSea-v0", "--video={seconds: 1e-9, max_steps: 5}", "--checkpoint_seconds=1e-9"]
    command(*FIT, *flags, "--steps=400")
    assert "No video: it cannot render" in caplog.text
