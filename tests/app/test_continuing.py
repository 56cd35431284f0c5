"""Whatever stopped a run, the same command continues it."""

import resource
import shutil
import signal
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from lightning.pytorch import Callback
from mlflow import MlflowClient

from explore57.app.fit import FitCLI
from explore57.callbacks.checkpointing import read_checkpoint

from support import TINY_FLAGS, contents, curve, finish, fork, join, launch, summary, wait_until

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]
CHECKPOINT = Path("run/checkpoints/last.ckpt")


class SaveAndQuit(Callback):
    def on_train_start(self, trainer, pl_module):
        trainer.save_checkpoint("again.ckpt")
        raise InterruptedError


def test_three_restarts_restore_everything_and_draw_one_curve(command, store):
    fit = [*FIT, "--data.capacity", 600, "--reporting.every", 100]
    for steps in (300, 700, 1000):
        command(*fit, "--steps", steps)
        saved, cli = read_checkpoint(CHECKPOINT), FitCLI([*map(str, fit[1:]), "--steps=2000"])
        cli.trainer.callbacks[:] = [SaveAndQuit()]
        with pytest.raises(InterruptedError):
            cli.trainer.fit(cli.model, cli.datamodule, ckpt_path=CHECKPOINT)
        again = read_checkpoint(Path("again.ckpt"))
        torch.testing.assert_close(again["state_dict"], saved["state_dict"], rtol=0, atol=0)
        torch.testing.assert_close(again["optimizer_states"][0]["state"], saved["optimizer_states"][0]["state"])
        torch.testing.assert_close(again["IterableDataModule"], saved["IterableDataModule"], rtol=0, atol=0)
        assert summary("run")["env_steps"] == steps
        assert summary("run")["updates"] == 1 + (steps - 64) // 16  # no burst, no gap

    client = MlflowClient(store)
    (run,) = client.search_runs([client.get_experiment_by_name("explore57").experiment_id])
    points = [point.step for point in client.get_metric_history(run.info.run_id, "train/updates")]
    assert points == sorted(set(points)) == [step for step, _ in curve("run", "train/updates")]
    assert (run.info.status, run.data.params["steps"], run.data.tags["now.steps"]) == ("FINISHED", "300", "1000")


def test_an_open_episode_is_cut_off_not_ended(command):
    for steps in (40, 80):
        command(*FIT, "--data.env", "toy_envs:Ring-v0", "--steps", steps)
    before, after = (np.load(path)["steps"] for path in sorted(Path("run/replay").iterdir()))
    assert after["first"][:4, 0].all()
    assert not before["terminal"].any()


def test_a_moved_run_continues_by_its_folder_alone(command):
    command(*FIT, "--steps", 200)
    shutil.move("run", "moved")
    command("fit", "--run_dir", "moved", "--steps", 400, "--data.num_envs", 2)
    assert summary("moved")["replay_steps"] == 400


@pytest.mark.parametrize(
    ("key", "value"), [("model.network.state", 32), ("data.env", "Acrobot-v1"), ("seed_everything", 1)]
)
def test_another_network_environment_or_seed_is_refused(command, key, value):
    command(*FIT, "--steps", 100)
    before = contents("run")
    message = command(*FIT, f"--{key}", value, status=2).err
    assert key in message
    assert "--run_dir DIR` alone" in message
    assert contents("run") == before


def test_a_full_disk_leaves_the_last_checkpoint_and_its_replay(command):
    fit = [*FIT, "--data.capacity", 200]
    command(*fit, "--steps", 200)

    assert CHECKPOINT.stat().st_size > 100_000
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    output = join(fork(*fit, "--steps", 800, prepare=limit), 1)
    assert "explore57: stopped: cannot save to run/checkpoints: File too large" in output
    assert "Traceback" not in output
    assert curve("run", "train/updates")[-1][0] == 200
    command(*fit, "--steps", 400)
    assert summary("run")["env_steps"] == 400
    assert len(list(Path("run/replay").iterdir())) == 1


def test_the_run_directory_stays_flat_once_replay_is_full(command):
    sizes = []
    for steps in (20_000, 100_000):
        command(*FIT, "--steps", steps, "--data.num_envs", 50, "--data.replay_ratio", 0.01, "--checkpoint_seconds", 0.5)
        sizes.append(sum(map(len, contents("run/replay").values())))
        assert summary("run")["replay_steps"] == 5000
    bytes_per_step = [value for step, value in curve("run", "replay/bytes_per_step") if step > 5000]
    assert max(bytes_per_step) < 1.05 * min(bytes_per_step)
    assert max(sizes) < 2.5 * 5000 * max(bytes_per_step)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", "toy_envs:Faulty-v0 failed: ZeroDivisionError: the simulator broke"),
        ("nan_observation", "toy_envs:Faulty-v0 failed: ValueError: its observation is not finite"),
        ("nan_reward", "toy_envs:Faulty-v0 returned a reward that is not finite"),
        ("huge_reward", "the loss is"),
        ("die", "toy_envs:Faulty-v0 failed: its worker process died"),
    ],
)
def test_a_failure_stops_the_run_and_keeps_the_last_good_checkpoint(command, store, fault, message):
    fit = [*FIT, "--data.env", "toy_envs:Faulty-v0", "--data.env_kwargs", f"{{fault: {fault}, after: 60}}"]
    fit += ["--data.num_envs", 2, "--data.env_subprocesses", fault == "die", "--model.scale_rewards", False]
    command(*fit, "--steps", 100)
    good = CHECKPOINT.read_bytes()
    assert message in command(*fit, "--steps", 2000, status=1).err.splitlines()[-1]
    assert CHECKPOINT.read_bytes() == good
    assert MlflowClient(store).get_run(summary("run")["mlflow_run_id"]).info.status == "FAILED"


ENDLESS_EVALUATION = ["--data.env", "toy_envs:Ring-v0", "--evaluation.every", 1000, "--evaluation.episodes", 10**7]


@pytest.mark.parametrize(
    ("number", "ranks", "to_all", "phase"),
    [
        (signal.SIGTERM, 1, False, ["--data.warmup", "1e9"]),
        (signal.SIGINT, 1, True, ["--data.env_subprocesses", "true", "--data.num_envs", 2]),
        (signal.SIGUSR1, 2, False, ENDLESS_EVALUATION),
        (signal.SIGTERM, 2, True, []),
    ],
    ids=["warm-up", "ctrl-c with workers", "one of two ranks in evaluation", "both ranks"],
)
def test_a_signal_saves_and_ends_the_run(command, number, ranks, to_all, phase):
    process = launch(*FIT, "--steps", "1e9", "--reporting.every", 1000, "--trainer.devices", ranks, *phase)
    wait_until(lambda: curve("run", "replay/steps") or process.poll() is not None)
    assert "another process is training" in command(*FIT, *phase, status=2).err
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for member in family if to_all else family[-1:]:
        if "resource_tracker" not in " ".join(member.cmdline()):
            member.send_signal(number)
    start = time.monotonic()
    assert "Continue:" in finish(process, status=128 + number)
    assert not [member for member in psutil.wait_procs(family, timeout=10)[1] if member.status() != "zombie"]
    assert time.monotonic() - start < 30
    assert summary("run")["env_steps"] >= 1000


def test_a_killed_run_continues_from_its_last_checkpoint(command):
    process = launch(*FIT, "--steps", "1e9", "--checkpoint_seconds", 0.01, "--reporting.every", 50)
    wait_until(lambda: len(curve("run", "loss/extrinsic")) > 5 or process.poll() is not None)
    process.kill()
    finish(process, status=-signal.SIGKILL)
    steps = read_checkpoint(CHECKPOINT)["IterableDataModule"]["clock"]["env_steps"] + 400
    command("fit", "--run_dir", "run", "--steps", steps, "--checkpoint_seconds", 100)
    assert summary("run")["env_steps"] == summary("run")["replay_steps"] == steps
    logged = [step for step, _ in curve("run", "replay/steps")]
    assert logged == sorted(set(logged))
