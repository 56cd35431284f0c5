"""A run's record describes the weights that are kept, whatever has happened to the run."""

import json
import os
import random
import shutil
import signal
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import yaml
from mlflow import MlflowClient

from explore57.app import presets
from explore57.app.fit import FitCLI
from explore57.app.report import find_runs
from explore57.callbacks.checkpointing import read_checkpoint
from explore57.callbacks.evaluation import Evaluation
from explore57.files import read_rows

from probes import interrupt_at, signal_at
from support import TINY_FLAGS, contents, curve, fork, join, sampled, summary, tracked

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]
COUNTER = "--data.env=toy_envs:Counter-v0"
SEQUENCES = int(os.environ.get("RECORD_SEQUENCES", 3))


def test_a_run_that_died_unsaved_leaves_nothing_to_its_successor(command, store):
    faulty = ["--data.env=toy_envs:Faulty-v0", "--data.env_kwargs={fault: raise, after: 100}", "--reporting.every=100"]
    command(*FIT, *faulty, status=1)
    assert not curve("run", "train/updates")
    assert any("train/updates" in row for row in read_rows(Path("run/discarded.jsonl"))[0])
    assert "Faulty-v0" in command("fit", "--run_dir=run", status=1).out  # the folder alone still names it

    command(*FIT, COUNTER, "--steps=200")
    assert curve("run", "eval/return_mean") == tracked(store, "run", "eval/return_mean") == [(200, 3)]
    (run,) = MlflowClient(store).search_runs(["1"])
    assert (run.data.params["data.env"], run.data.params.get("reporting.every")) == ("toy_envs:Counter-v0", None)


def test_a_signal_during_the_last_evaluation_leaves_it_owed(command):
    flags = [*FIT, COUNTER, "--steps=400", "--evaluation.every=300"]
    join(fork(*flags, prepare=partial(signal_at, signal.SIGTERM, Evaluation, "_play", 2)), 143)
    stopped = summary("run")
    assert (stopped["env_steps"], stopped["finished"]) == (400, False)
    assert "| 304 (unfinished) | 304 |  |  |" in command("report", "run", "--out=report").out
    assert "was trained with data.replay_ratio = 2" in command(*flags, "--data.replay_ratio=16", status=2).err
    command(*flags)
    assert (summary("run")["updates"], summary("run")["finished"]) == (stopped["updates"], True)
    assert curve("run", "eval/return_mean") == [(304, 3), (400, 3)]


@pytest.mark.parametrize(
    ("rule", "lifted"),
    [
        ("--evaluation.stop_at_success=0.9", "--evaluation.stop_at_success=null"),
        (
            "--trainer.callbacks=[{class_path: EarlyStopping, init_args: {monitor: eval/return_mean, patience: 1}}]",
            "--trainer.callbacks=null",
        ),
    ],
)
def test_a_run_that_ended_early_stays_so_until_its_rule_is_lifted(command, rule, lifted):
    flags = [*FIT, COUNTER, "--evaluation.every=100", rule]
    command(*flags, "--steps=500")
    before = contents("run")
    for steps in (500, 900):
        assert "is finished" in command(*flags, "--steps", steps).out
    assert contents("run") == before
    command("fit", "--run_dir=run", lifted)
    assert summary("run")["env_steps"] == 500


def test_changes_are_recorded_with_their_step_and_never_relabel_a_finished_run(command, store):
    command(*FIT, "--steps=160")
    before = contents("run")
    for flag in ("--data.replay_ratio=16", "--steps=80"):
        command(*FIT, flag, status=2)
    command(*FIT, "--video.seconds=9", "--trainer.devices=2")
    assert contents("run") == before
    command(*FIT, "--steps=320", "--data.replay_ratio=16")
    changes = [
        {"step": 160, "setting": "steps", "from": 160, "to": 320},
        {"step": 160, "setting": "data.replay_ratio", "from": 2, "to": 16},
    ]
    tags = MlflowClient(store).get_run(summary("run")["mlflow_run_id"]).data.tags
    assert summary("run")["changes"] == json.loads(tags["changes"]) == changes
    assert "data.replay\\_ratio was 2.0 until step 160" in command("report", "run", "--out=report").out


def test_the_original_command_continues_a_run_after_its_preset_has_changed(command, monkeypatch):
    preset = Path(shutil.copy(presets.METHODS["rnd"], "rnd.yaml"))
    for known in (presets.METHODS, presets.PRESETS):
        monkeypatch.setitem(known, "rnd", preset)
    command(*FIT, "--config=rnd", "--steps=100")
    preset.write_text(preset.read_text().replace("overlap_weight: 0", "overlap_weight: 1"))
    command(*FIT, "--config=rnd", "--steps=200")
    assert "overlap_weight: 0.0" in Path("run/config.yaml").read_text()
    assert summary("run")["env_steps"] == 200


def test_blank_damaged_and_half_written_lines_stop_nothing(command, store):
    command(*FIT, "--steps=100")
    path = Path("run/metrics.jsonl")
    path.write_bytes(b"\n" + path.read_bytes().replace(b"\n", b"\r\n \r\n") + b'\0\0\n{"step": 120, "x"')
    command(*FIT, "--steps=200")
    assert [step for step, _ in tracked(store, "run", "train/updates")] == [100, 200]
    assert "Flagged" not in command("report", "run", "--out=report").out


@pytest.mark.parametrize("damage", ["missing", "truncated", "a byte flipped", "all missing"])
def test_lost_replay_costs_only_that_replay(command, caplog, damage):
    flags = [*FIT, "--data.env=toy_envs:Ring-v0", "--checkpoint_seconds=1e-9", "--data.warmup=400"]
    command(*flags, "--steps=160")
    files = sorted(Path("run/replay").iterdir())
    content = files[4].read_bytes()
    if "missing" in damage:
        shutil.rmtree("run/replay") if "all" in damage else files[4].unlink()
    else:
        files[4].write_bytes(content[:99] if damage == "truncated" else content[:200] + b"?" + content[201:])
    command(*flags, "--steps=800")
    lost = 160 if "all" in damage else 16
    assert files[4].name in caplog.text
    assert f"with the {160 - lost} steps left" in caplog.text
    assert (summary("run")["replay_steps"], summary("run")["updates"]) == (800 - lost, 1 + (400 - lost) // 16)

    cli = FitCLI([*flags[1:], "--steps=801"])  # even after another restart, no transition spans the gap
    cli.fit()
    for _ in range(100):
        steps = sampled(cli.datamodule).steps
        assert ((steps.observation[..., 0].long().diff() % 40 == 1) | steps.first[:, 1:]).all()


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("Box(0, 1, (2,)), Discrete(2)", "Box(0, 1, (3,)), Discrete(2)", "it was Box (2,) float32 low 0 high 1"),
        ("Box(0, 9, (2,)), Discrete(2)", "Box(0, 9, (2,), int), Discrete(2)", "and is Box (2,) int64"),
        ("Box(-1, 1, (2,)), Discrete(2)", "Box(0, 1, (2,)), Discrete(2)", "observation space has changed"),
        ("Box(0, np.arange(1, 99)), Discrete(2)", "Box(0, np.r_[1:98, 500]), Discrete(2)", "checksum"),
        ("Dict(a=Discrete(2)), Discrete(2)", "Dict(b=Discrete(2)), Discrete(2)", "observation a space has changed"),
        ("Discrete(2), Discrete(2)", "Discrete(2), Discrete(3)", "action space has changed"),
        ("Discrete(2), Discrete(2)", "Discrete(2), Discrete(2, start=1)", "action space has changed"),
    ],
)
def test_a_changed_space_is_refused_by_name_with_nothing_touched(command, monkeypatch, before, after, message):
    monkeypatch.setenv("SPACES", before)
    command(*FIT, "--data.env=toy_envs:Edited-v0", "--steps=16")
    monkeypatch.setenv("SPACES", after)
    files = contents("run")
    assert message in command("fit", "--run_dir=run", "--steps=99", status=2).err
    assert message in command("test", "--run_dir=run", status=2).err
    assert contents("run") == files


def test_a_video_that_cannot_be_made_fails_no_run_and_is_reported(command, caplog, monkeypatch):
    monkeypatch.setattr("explore57.app.media.painter.Painter.paint", lambda *_: 1 / 0)
    command(*FIT, "--data.env=DeepSea-v0", "--video.max_steps=5", "--steps=16")
    assert summary("run")["finished"]
    assert "No video" in caplog.text


def check_the_record(store, folder, *, was_killed):
    """After a kill nobody can tidy up, so only what `report` reads must be true. The next start mends the rest."""
    if not (folder / "checkpoints/last.ckpt").exists():
        assert not find_runs(folder)[0] if folder.exists() else was_killed
        return
    checkpoint = read_checkpoint(folder / "checkpoints/last.ckpt")
    env_steps, updates = checkpoint["IterableDataModule"]["clock"]["env_steps"], checkpoint["global_step"]
    for run in find_runs(folder)[0]:
        assert max(row["step"] for row in run.rows) <= env_steps
        assert max(run.curve("train/updates").values(), default=0) <= updates
    if was_killed:
        return

    record, config = summary(folder), yaml.safe_load((folder / "config.yaml").read_text())
    assert (record["env_steps"], record["updates"], record["replay_steps"]) == (env_steps, updates, env_steps)
    assert (config, config["seed_everything"]) == (yaml.safe_load(checkpoint["explore57"]["config"]), 0)
    for name in ("train/updates", "eval/return_mean"):
        points = curve(folder, name)
        assert all(earlier < later <= env_steps for (earlier, _), (later, _) in pairwise([(0, 0), *points]))
        assert tracked(store, folder, name) == points
    if best := record["best"]:
        saved = read_checkpoint(folder / "checkpoints/best.ckpt")["explore57"]["summary"]
        assert (saved["env_steps"], saved["best"]["return_mean"]) == (best["env_steps"], best["return_mean"])
        assert (best["env_steps"], best["return_mean"]) in curve(folder, "eval/return_mean")
    status = MlflowClient(store).get_run(record["mlflow_run_id"]).info.status
    assert status == ("FINISHED" if record["finished"] else "KILLED")
    if record["finished"]:
        assert curve(folder, "eval/return_mean")[-1][0] == env_steps == config["steps"]
        # The recorded changes must explain how many updates there were.
        ratios = np.full(env_steps, config["data"]["replay_ratio"])
        for change in reversed([each for each in record["changes"] if each["setting"] == "data.replay_ratio"]):
            ratios[: change["step"]] = change["from"]
        assert updates == 1 + int(ratios[64:].sum() / 32)


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_any_sequence_of_events_leaves_a_true_record_that_the_same_command_continues(store, seed):
    rng, folder, left_behind = random.Random(seed), Path("run"), []
    settings, was_killed = {"steps": 320, "data.replay_ratio": 2}, True

    def fit(*statuses, extra=(), prepare=None):
        flags = [*FIT, COUNTER, "--reporting.every=32", "--evaluation.every=96", "--checkpoint_seconds=0.05"]
        flags += [*(f"--{key}={value}" for key, value in settings.items()), f"--run_dir={folder}", *extra]
        process = fork(*flags, prepare=prepare)
        return join(process, *statuses), process.exitcode

    for index, event in enumerate(rng.choices(["fit", "stop", "kill", "kill", "extend", "copy", "move", "edit"], k=6)):
        if event in ("copy", "move") and folder.exists():
            left_behind += [(folder, was_killed)] if event == "copy" else []
            folder = Path((shutil.copytree if event == "copy" else shutil.move)(folder, f"run-{index}"))
        elif event == "edit" and (folder / "summary.json").exists():
            before, earlier = contents(folder), dict(settings)
            fit(2, extra=["--seed_everything=1"])
            settings["data.replay_ratio"] = rng.choice([1, 4, 8])
            if fit(0, 2)[1] == 2:  # all its steps were trained already
                assert contents(folder) == before
                settings = earlier
            else:
                was_killed = False
        elif event in ("stop", "kill"):
            settings["steps"] += rng.choice([0, 320])
            number = signal.SIGKILL if event == "kill" else rng.choice([signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
            place, count = rng.choice(
                [("step", rng.randint(1, 90)), ("write", rng.randint(3, 14)), ("log", rng.randint(1, 9))]
            )
            _, status = fit(0, -number, 128 + number, 130, prepare=partial(interrupt_at, number, place, count))
            was_killed = status < 0
        elif event in ("fit", "extend"):
            settings["steps"] += 160 * (event == "extend")
            fit(0)
            was_killed = False
            assert summary(folder)["finished"]
        for each, killed in [*left_behind, (folder, was_killed)]:
            check_the_record(store, each, was_killed=killed)

    fit(0)
    assert (summary(folder)["finished"], summary(folder)["env_steps"]) == (True, settings["steps"])
    finished = contents(folder)
    fit(0)
    assert contents(folder) == finished
    for each, killed in [*left_behind, (folder, False)]:
        check_the_record(store, each, was_killed=killed)
