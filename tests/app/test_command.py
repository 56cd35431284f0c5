"""`fit` and `test` as a user calls them, in this process."""

import json
import math
import re
import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from mlflow import MlflowClient

from explore57.app.arguments import flatten
from explore57.app.command_line import CommandLine
from explore57.app.exported import ExportedPolicy
from explore57.app.fit import FitCLI
from explore57.app.presets import METHODS, TASKS
from explore57.callbacks.checkpointing import read_checkpoint
from explore57.modules.curiosity.neighbours import neighbour_novelty

from support import TINY_FLAGS, contents, curve, example, summary

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]


def last_json(printed):
    return json.loads(printed.out.splitlines()[-1])


def test_a_run_leaves_its_directory_its_curves_and_a_result(command, store):
    printed = command(*FIT, "--data.env", "toy_envs:Counter-v0", "--steps", "1e3", "--reporting.every", "200")
    assert "step/s" in printed.err
    assert "return=3" in printed.err
    result = summary("run")
    assert (result["env_steps"], result["replay_steps"], result["updates"]) == (1000, 1000, 59)
    assert result["train_seconds"] > 0
    for name in ("train/return_mean", "train/length_mean"):
        assert [value for _, value in curve("run", name)] == [3] * 5
    assert sum(value for _, value in curve("run", "train/episodes")) == 4 * (1000 // 16)

    client = MlflowClient(store)
    run = client.get_run(result["mlflow_run_id"])
    assert (run.info.status, run.data.params["data.env"]) == ("FINISHED", "toy_envs:Counter-v0")
    history = client.get_metric_history(run.info.run_id, "loss/world_model")
    assert [(point.step, point.value) for point in history] == curve("run", "loss/world_model")

    report = last_json(command("test", "--run_dir", "run", "--episodes", 37))
    assert report | {"episodes": 37, "return_mean": 3, "success_rate": 1, "length_mean": 3} == report
    assert report["protocol"] == {"env": "toy_envs:Counter-v0", "epsilon": 0}


@pytest.mark.parametrize("task", ["demo", "minigrid", "deep-sea", "gym", "atari", "atari-100k"])
@pytest.mark.parametrize("method", [[], ["--config", "no-bonus"]])
def test_every_preset_trains(command, task, method):
    short = dict.fromkeys(["demo", "minigrid"], ("--data.env_kwargs.max_steps", 9))
    short["atari"] = "--data.env_kwargs.max_num_frames_per_episode", 200
    changes = ["--data.burn_in", 4, "--data.sequence_period", 4, "--steps", 128, *short.get(task.split("-")[0], [])]
    for _ in range(2):  # the second time, over the stored settings
        command("fit", "--config", task, *method, *FIT[1:], *changes, "--trainer.precision", "32-true")
    assert summary("run")["updates"] > 1
    assert (curve("run", "curiosity/reward")[-1][1] > 0) == (not method)
    if task.startswith("atari"):
        report = last_json(command("test", "--run_dir", "run", "--episodes", 2, "--trainer.precision", "32-true"))
        assert report["human_normalized"] == pytest.approx(report["return_mean"] / 4753.3)
        protocol = [report["protocol"][key] for key in ("epsilon", "full_action_space", "repeat_action_probability")]
        assert protocol == ([0.01, True, 0] if task == "atari" else [0.001, False, 0])


@pytest.mark.parametrize("method", ["agent57", "byol-explore", "hindsight", "icm", "rnd", "snd", "spr"])
@pytest.mark.parametrize("task", ["minigrid", "atari"])
def test_every_method_trains_and_continues(command, task, method):
    flags = [*FIT[1:], "--data.burn_in", 4, "--data.num_envs", 1, "--evaluation.episodes", 0]
    command("fit", "--config", task, "--config", method, *flags, "--model.normalization.threshold=none", "--steps=96")
    command("fit", "--run_dir", "run", "--steps", 128)
    assert [step for step, loss in curve("run", "loss/world_model") if math.isfinite(loss) and loss] == [96, 128]
    assert any(reward > 0 for _, reward in curve("run", "curiosity/reward")) == (method != "spr")


@pytest.mark.parametrize(
    ("flags", "horizon", "loss_weight"),
    [
        ("--config spr", 5, 0.01),
        ("--config atari-small --model.lifelong Spr", 5, 0.01),
        ("--config byol-explore --model.lifelong Spr", 5, 0.01),
        ("--config byol-explore --model.lifelong.class_path=explore57.modules.curiosity.Spr", 5, 0.01),
        ("--model.lifelong ByolExplore --model.lifelong.loss_weight 0.05 --config byol-explore", 8, 0.05),
        ("--config deep-sea --config byol-explore", 8, 0.01),
        ("--config atari-small --config byol-explore", 8, 0.01),
        ("--config atari-small --model.lifelong.class_path=explore57.modules.curiosity.Spr", 5, 0.01),
        ("--config spr --model.lifelong.horizon 3 --model.lifelong=Spr", 3, 0.01),
        ('--config byol-explore --model={"lifelong":{"class_path":"Spr"}}', 5, 0.01),
    ],
)
def test_a_method_takes_no_settings_from_another_class(flags, horizon, loss_weight):
    method = FitCLI(flags.split()).model.lifelong
    assert (method.horizon, method.loss_weight) == (horizon, loss_weight)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"agent57"}))
def test_a_method_preset_changes_the_bonus_and_nothing_else(method):
    preset = yaml.safe_load(METHODS[method].read_text())
    assert preset.keys() == {"model"}
    assert preset["model"].keys() <= {"lifelong", "episodic", "intrinsic_scale"}


@pytest.mark.parametrize("task", TASKS)
def test_a_task_preset_sets_the_environment_the_budget_sizes_and_discounts_and_nothing_else(task):
    environment = "base|steps|evaluation.*|data.env.*"
    sizes = "model.(network|encoder).*|data.(num_envs|batch_size|capacity|warmup|replay_ratio|sequence_.*|burn_in)"
    for key in flatten(yaml.safe_load(TASKS[task].read_text())):
        assert re.fullmatch(f"{environment}|{sizes}|model.family.*discounts?", key)


def test_rare_pixels_train_and_their_rooms_are_logged(command):
    flags = ["--config=atari-small", "--config=rare-pixels", "--data.wrappers+=explore57.datamodules.envs.rooms.Rooms"]
    flags += ["--data.env_kwargs.max_num_frames_per_episode=200", "--data.sequence_period=4", "--data.num_envs=1"]
    command(*FIT, *flags, "--steps=160", "--evaluation.episodes=0")
    assert curve("run", "curiosity/reward")[-1][1] > 0
    assert curve("run", "exploration/rooms")[-1] == curve("run", "exploration/room_share/1")[-1] == (160, 1)
    assert curve("run", "train/info/room_steps/1") == curve("run", "train/length_mean")


def test_agent57_has_the_reward_scale_of_its_paper():
    settings = FitCLI(["--config", "agent57"]).model.settings
    assert settings.intrinsic_scale == pytest.approx(neighbour_novelty(torch.ones(10)).item(), rel=0.01)
    assert (settings.family.max_beta, settings.boost_rewards_to) == (0.3, None)


def test_the_documented_method_and_encoder_of_ones_own_train(command):
    Path("mine.py").write_text(example("methods.md", 1))
    mine = [
        "--model.lifelong",
        "mine.Reconstruction",
        "--model.lifelong.width",
        4,
        "--model.encoder",
        "mine.RawVectors",
    ]
    command(*FIT, *mine, "--model.episodic", "none", "--steps", 200)
    weights = read_checkpoint(Path("run/checkpoints/last.ckpt"))["state_dict"]
    assert weights["lifelong.layers.0.weight"].shape == (4, 16)
    assert weights["q_network.encoder.join.0.weight"].shape == (16, 4)
    assert curve("run", "curiosity/reward")[-1][1] > 0
    command("export", "--run_dir", "run", "--out", "policy.pt", "--episodes", 1)
    assert ExportedPolicy("policy.pt")(np.zeros(4)) in (0, 1)


def test_e3b_from_the_manual_trains_and_continues_as_the_preset_does(command):
    Path("my_bonus.py").write_text(example("methods.md"))
    assert len(list(filter(None, example("methods.md").splitlines()))) <= 25
    for folder, name in (("mine", ["--model.episodic", "my_bonus.E3B"]), ("preset", [])):
        command(*FIT, "--config", "e3b", *name, "--model.episodic.ridge", 0.5, "--run_dir", folder, "--steps", 200)
        command("fit", "--run_dir", folder, "--steps", 400)
    assert "class_path: my_bonus.E3B" in Path("mine/config.yaml").read_text()
    assert curve("mine", "curiosity/reward") == curve("preset", "curiosity/reward")
    assert curve("mine", "curiosity/episodic")[-1][1] > 0.3
    assert read_checkpoint(Path("mine/checkpoints/last.ckpt"))["state_dict"]["episodic.sums"][1] > 300


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS)
def test_presets_mean_the_same_in_any_order(task, method):
    one, other = (CommandLine(f"--config {a} --steps 5 --config={b}".split()) for a, b in permutations([task, method]))
    assert one.presets == other.presets == {"task": task, "method": method}
    assert sorted(one.words) == sorted(other.words)
    assert one.words[:-4] == other.words[:-4]  # the task's, before the method and the flag


def test_the_opening_lines_name_the_task_the_method_and_the_encoders(command):
    flags = [*FIT, "--config=no-bonus", "--config=minigrid", "--config=demo", "--evaluation.episodes=0"]
    for printed in (command(*flags, "--steps=100"), command("fit", "--run_dir=run", "--steps=200")):
        assert "Task demo, method no-bonus: lifelong novelty none, episodic novelty none" in printed.out
        assert "direction (categories, 1): FlatEncoder; observation image (grid, 7x7x3): GridEncoder" in printed.out
    assert curve("run", "curiosity/reward") == [(100, 0), (200, 0)]


def test_a_file_builds_on_the_base_that_it_names():
    Path("configs").mkdir()
    Path("configs/common.yaml").write_text("base: demo\nsteps: 7\ndata: {warmup: 5}\n")
    Path("configs/mine.yaml").write_text("base: common.yaml\nsteps: 9\n")
    config = FitCLI(["--config", "configs/mine.yaml"]).config
    assert (config.steps, config.data.warmup, config.evaluation.episodes, config.evaluation.every) == (9, 5, 5, 10_000)


def test_the_published_options_train_together(command):
    Path("published.yaml").write_text("""
        model:
          family: {size: 32, beta_spacing: sigmoid, discounts: [0.9999, 0.997, 0.99], intrinsic_discount: null}
          backup: {mix: transformed, trace: retrace, trace_decay: 0.95}
          normalization: {standardize: true, threshold: batch}
    """)
    command(*FIT, "--config", "published.yaml", "--model.lifelong.horizon", 8, "--steps", 300)
    assert math.isfinite(curve("run", "loss/intrinsic")[-1][1])
    assert "horizon: 8" in Path("run/config.yaml").read_text()


def test_without_a_run_dir_each_run_gets_its_own_even_below_the_warm_up(command):
    for _ in range(2):
        command("fit", *TINY_FLAGS, "--steps", 10)
    runs = list(Path("runs").iterdir())
    assert [summary(run)["updates"] for run in runs] == [0, 0]
    assert last_json(command("test", "--run_dir", runs[0], "--episodes", 1))["episodes"] == 1


def test_a_run_stops_once_it_is_solved(command):
    solved = ["--evaluation.every", 100, "--evaluation.stop_at_success", 0.9]
    command(*FIT, "--data.env", "toy_envs:Counter-v0", *solved)
    assert summary("run")["env_steps"] == 112
    assert curve("run", "eval/episodes") == [(112, 100)]


def test_one_seed_gives_one_run(command):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        command(*FIT, "--run_dir", folder, "--seed_everything", seed, "--steps", 500, "--reporting.every", 100)
    for name in ("loss/extrinsic", "loss/world_model", "train/return_mean"):
        assert curve("a", name) == curve("b", name) != curve("c", name)


def test_a_checkpoint_evaluates_on_its_own(command):
    command(*FIT, "--steps", 200, "--model.network.state", 24)
    expected = last_json(command("test", "--run_dir", "run", "--episodes", 4))
    shutil.move("run/checkpoints/last.ckpt", "alone.ckpt")
    shutil.rmtree("run")
    assert last_json(command("test", "--ckpt_path", "alone.ckpt", "--episodes", 4)) == expected


def test_a_config_as_windows_saves_it_works_like_a_clean_one(command, monkeypatch):
    Path("mon dossier é").mkdir()
    monkeypatch.chdir(Path(shutil.move("mlflow.db", "mon dossier é")).parent)
    path = Path("mes réglages.yaml")
    path.write_bytes(
        "\ufeffsteps: 1.2e2\r\nrun_dir: é 1\r\ndata:\r\n  capacity: 1_000\r\nmodel:\r\n#  x: 1\r\n".encode()
    )
    command("fit", *TINY_FLAGS, f"--config={path}")
    assert summary("é 1")["env_steps"] == 120
    assert summary("é 1")["mlflow_run_id"]
    assert "capacity: 1000\n" in Path("é 1/config.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data.env", "ALE/MontezumasRevenge-v5"], "Did you mean ALE/MontezumaRevenge-v5"),
        (["--data.env", "CartPol-v1"], "Did you mean CartPole-v1"),
        (["--data.env", "no_such_module:Maze-v0"], "no_such_module"),
        (["--data.env", "toy_envs:Unbounded-v0"], "give them bounds"),
        (["--data.env", "toy_envs:Noise-v0", "--data.env_kwargs", "{space: text}"], "has no encoder"),
        (["--config", "deep-sea", "--data.env_kwargs", "{sise: 3}"], "sise"),
        (["--config", "atari", "--data.env_kwargs", "{sticky: 1}"], "repeat_action_probability"),
        (["--model.episodic", "rare_pixels"], "needs observations that are images"),
        (["--config", "loop.yaml"], "loop.yaml is its own base"),
        (["--config", "atari", "--config", "minigrid"], "are both task presets"),
        (["--config", "rnd", "--config", "no-bonus"], "are both method presets"),
        (["--config", "atary"], "Did you mean atari"),
        (["--config", "repeated.yaml"], "the key data is repeated"),
        (["--config", "misspelt.yaml"], "batchsize"),
        (["--config", "broken.yaml"], "cannot read broken.yaml"),
        (["--model.learning", "0.1"], "--model.learning"),
        (["--model.learning_rate", ".nan"], "learning_rate must be above 0"),
        (["--model.family.discounts", "[1.5]"], "discounts must be between"),
        (["--model.lifelong.horizon", "0"], "horizon must be at least 1"),
        (["--model.backup.mix", "transformed", "--model.backup.rescale", "false"], "needs rescale"),
        (["--model.backup.rescale", "null"], "model.backup.rescale"),
        (["--model", "{backup: null}"], "model.backup"),
        (["--steps", "0"], "steps must be at least 1"),
        (["--steps", "1.5"], "steps"),
        (["--data.capacity", "10"], "capacity must be at least 48"),
        (["--data.capacity", "1e13"], "would fit"),
        (["--data.batch_size", "1e11"], "would fit"),
        (["--model.network.state", "1e6"], "would fit"),
        (["--model.network.hidden", "1e15"], "hidden must be between"),
        (["--model.encoder", "explore57.modules.networks.residual.ResidualEncoder"], "needs pixels"),
        (["--trainer.precision", "16-true"], "precision must be"),
        (["--trainer.devices", "0"], "devices"),
        (["--run_dir", "broken.yaml/run"], "cannot write to"),
        (["--run_dir", "mine"], "holds no run's config"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, arguments, message):
    Path("repeated.yaml").write_text("data: {burn_in: 1}\ndata: {warmup: 2}\n")
    Path("misspelt.yaml").write_text("data: {batchsize: 1}\n")
    Path("loop.yaml").write_text("base: loop.yaml\n")
    Path("broken.yaml").write_text("data: {batch_size: 1\n")
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("precious: true\n")
    before = contents(".")
    printed = command(*FIT, *arguments, status=2)
    assert message in printed.err
    assert printed.err.startswith("explore57: error: ")
    assert "Traceback" not in printed.err
    assert contents(".") == before
    assert not Path("run").exists()


@pytest.mark.parametrize("damage", ["truncated", "foreign", "newer", "missing"])
def test_an_unusable_checkpoint_is_refused_and_left_alone(command, damage):
    command(*FIT, "--steps", 20)
    path = Path("run/checkpoints/last.ckpt")
    if damage == "truncated":
        path.write_bytes(path.read_bytes()[:5000])
    elif damage == "missing":
        path.unlink()
    else:
        torch.save({"explore57": {"format": 99}} if damage == "newer" else {"weights": Path()}, path)
    before = contents("run")
    assert "last.ckpt" in command("test", "--run_dir", "run", status=2).err
    assert "last.ckpt" in command(*FIT, status=2).err
    assert contents("run") == before


@pytest.mark.parametrize("is_fast", [False, True])
def test_pixels_train_and_act_in_bf16_where_it_is_fast(command, monkeypatch, is_fast):
    monkeypatch.setattr("explore57.app.hardware.has_fast_bf16", lambda _: is_fast)
    env = ["--data.env", "toy_envs:Noise-v0", "--data.env_kwargs", "{space: dict}"]
    assert ("bf16-mixed" if is_fast else "32-true") in command(*FIT, *env, "--steps", 600).out
    assert last_json(command("test", "--run_dir", "run", "--episodes", 20))["return_mean"] > 3  # random: 5 / 3
