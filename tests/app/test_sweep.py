"""`sweep`, with real processes."""

import csv
import signal
from pathlib import Path

import pytest
from mlflow import MlflowClient

from explore57.app import jobs

from support import TINY_FLAGS, contents, curve, finish, launch, summary, wait_until

SWEEP = ["sweep", *TINY_FLAGS, "--out", "out"]


def test_a_sweep_outlasts_a_failure_skips_what_is_finished_and_feeds_a_report(command, store):
    sweep = [
        *SWEEP,
        "--envs",
        "toy_envs:Counter-v0",
        "toy_envs:Unbounded-v0",
        "--methods",
        "default",
        "rnd",
        "--seeds",
        3,
        4,
    ]
    folder = Path("out/toy_envs-Counter-v0")
    command(*sweep, "--steps", 100, "--index", 1)
    assert [path.name for path in Path("out").glob("*/*")] == ["rnd"]

    printed = command(*sweep, "--steps", 100, status=2)
    assert "8 runs, 1 of them finished already" in printed.out
    assert printed.err.count("give them bounds") == 1
    assert [summary(run)["env_steps"] for run in folder.glob("*/seed-?")] == [100] * 4
    assert curve(folder / "rnd/seed-3", "loss/world_model") != curve(folder / "rnd/seed-4", "loss/world_model")
    assert "curiosity.Rnd" in (folder / "rnd/seed-4/config.yaml").read_text()
    run = MlflowClient(store).get_run(summary(folder / "rnd/seed-4")["mlflow_run_id"])
    assert run.info.run_name == "rnd seed-4 toy_envs-Counter-v0"
    assert run.data.tags.items() >= {"method": "rnd", "seed": "4", "task": folder.name, "sweep": "out"}.items()

    before = contents(folder)
    command(*sweep, "--steps", 100, "--envs", "toy_envs:Counter-v0")
    assert contents(folder) == before
    command(*sweep, "--steps", 200, "--index", 0)
    assert summary(folder / "default/seed-3")["env_steps"] == 200
    assert "(steps = 200) with" in command("report", "out", "--out", "report", status=2).err
    command(*sweep, "--steps", 200, "--envs", "toy_envs:Counter-v0", "--methods", "default")

    table = command("report", "out", "--out", "report").out
    assert "| rnd | 2 of 2 | 100, 100 |" in table
    assert "seed-4: it failed to start" in table


def test_a_sweep_relabels_no_run_after_an_edit(command):
    sweep = [*SWEEP, "--methods", "mine.yaml", "--steps", 100]
    Path("mine.yaml").write_text("data: {max_epsilon: 0.5, bandit_window: 9}")
    command(*sweep)
    before = contents("out/CartPole-v1/mine/seed-0")
    for text, flags, message in [
        ("data: {max_epsilon: 0.2, bandit_window: 9}", [], "trained with data.max_epsilon = 0.5, not 0.2"),
        ("data: {max_epsilon: 0.5}", [], "trained with data.bandit_window = 9, not 160"),
        ("data: {max_epsilon: 0.5, bandit_window: 9}", ["--steps", 50], "has trained for 100 steps"),
    ]:
        Path("mine.yaml").write_text(text)
        assert message in command(*sweep, *flags, status=2).err
    assert contents("out/CartPole-v1/mine/seed-0") == before


def test_a_grid_names_its_settings_in_folders_tables_and_the_csv(command):
    Path("wide.yaml").write_text("data: {bandit_window: 9}")
    sweep = [*SWEEP, "--envs", "toy_envs:Counter-v0", "--methods", "rnd+wide.yaml", "--steps", 100]
    sweep += ["--grid", "model.learning_rate=1e-3,3e-4", "--grid", "data.env_kwargs.reward=2"]
    assert len(command(*sweep, "--grid", "model.family.discounts=[0.9,0.8],[0.7]", "--list").out.splitlines()) == 4
    command(*sweep)
    config = Path("out/toy_envs-Counter-v0,reward=2/rnd+wide,learning_rate=3e-4/seed-0/config.yaml").read_text()
    assert all(text in config for text in ("learning_rate: 0.0003", "bandit_window: 9", "curiosity.Rnd"))
    assert r"| rnd+wide,learning\_rate=3e-4 | 1 of 1 |" in command("report", "out", "--out", "report").out
    rows = csv.DictReader(Path("report/runs.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["model.learning_rate"], row["final_return"]) for row in rows] == [("0.001", "6.0"), ("0.0003", "6.0")]


def test_a_signal_saves_the_running_and_starts_no_more(store):
    process = launch(*SWEEP, "--seeds", 0, 1, "--jobs", 1, "--steps", "1e9", "--reporting.every", 100)
    first = Path("out/CartPole-v1/default/seed-0")
    wait_until(lambda: curve(first, "replay/steps") or process.poll() is not None)
    process.terminate()
    finish(process, status=128 + signal.SIGTERM)
    assert summary(first)["env_steps"] > 0
    assert not summary(first)["finished"]
    assert not first.with_name("seed-1").exists()


def test_the_papers_comparison_is_forty_runs(command):
    methods = ["--methods", "byol-explore", "rnd", "icm", "spr"]
    lines = command(*SWEEP, "--config", "atari", "--envs", "hard-atari", *methods, "--list").out.splitlines()
    assert (len(lines), lines[-1]) == (40, "39 out/Venture-v5/spr/seed-0")
    assert "MiniGrid-DoorKey-8x8-v0" in command(*SWEEP, "--config", "demo", "--list").out


@pytest.mark.parametrize(
    ("at_once", "gpus"), [(None, [["4"], ["5"], ["7"]]), (1, [["4", "5", "7"]]), (4, [["4"], ["5"], ["7"], ["4"]])]
)
def test_the_visible_gpus_are_dealt_out(monkeypatch, at_once, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    assert [share.gpus for share in jobs._shares(at_once, 10)] == gpus


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "rdn"], "Did you mean rnd"),
        (["--seeds", 1, 1], "two runs would share"),
        (["--index", 1], "index must be between 0 and 0"),
        (["--jobs", 0], "jobs must be at least 1"),
        (["--run_dir=elsewhere"], "takes --out"),
        (["--model.learning_rate", "1e-3", "3e-4"], "use --grid model.learning_rate=1e-3,3e-4"),
        (["--model.learning_rate=1e-3,3e-4"], "use --grid model.learning_rate=1e-3,3e-4"),
        (["--grid", "model.learning_rate"], "--grid takes KEY=A,B"),
        (["--grid", "seed_everything=1,2"], "by --seeds"),
        (["--grid", "data.warmup=1,2"], "give it once"),
        (["--seeds", "x"], "invalid int"),
        (["--out", "mlflow.db"], "cannot write"),
    ],
)
def test_bad_input_starts_nothing(command, arguments, message):
    assert message in command(*SWEEP, *arguments, status=2).err
    assert not Path("out").exists()
