"""Lightning's own tools, as its users expect them."""

import csv
import inspect
import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from explore57.app.cli import REFUSED_BY_THE_COMMAND
from explore57.datamodules.steps import between
from explore57.errors import InputError
from explore57.modules.agent import Agent
from explore57.modules.curiosity import ByolExplore
from explore57.modules.loss import unroll

from support import TINY_FLAGS, contents, curve, documented, finish, fit, launch, sampled, summary, tiny

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]
ROUND = 16  # steps, with those flags


def callbacks(**settings):
    listed = [{"class_path": name.replace("_", "."), "init_args": given} for name, given in settings.items()]
    return f"--trainer.callbacks={json.dumps(listed)}"


@pytest.mark.parametrize("ranks", [1, 2])
def test_monitors_loggers_and_a_scheduler_follow_environment_steps_across_a_restart(command, ranks):
    flags = [*FIT, f"--trainer.devices={ranks}", f"--data.num_envs={4 // ranks}", "--evaluation.every=160"]
    flags += ["--trainer.log_every_n_steps=3", "--optimizer=AdamW", "--optimizer.lr=0.01"]
    flags += ["--lr_scheduler=ExponentialLR", "--lr_scheduler.gamma=0.9"]
    flags += ["--trainer.logger={class_path: CSVLogger, init_args: {save_dir: csv}}"]
    peak = {"monitor": "mine/peak", "mode": "max"}
    flags.append(
        callbacks(
            EarlyStopping=peak | {"patience": 2},
            ModelCheckpoint=peak | {"dirpath": "best"},
            LearningRateMonitor={},
            probes_LogsItsOwn={},
            probes_Peak={"at": 320},
        )
    )
    for steps in (480, 5000):
        finish(launch(*flags, "--steps", steps)) if ranks > 1 else command(*flags, "--steps", steps)

    assert summary("run")["env_steps"] == 640  # the patience has counted one evaluation in each start
    assert [step for step, _ in curve("run", "eval/return_mean")] == [160, 320, 480, 640]
    (best,) = Path("best").iterdir()
    assert json.loads(command("test", "--ckpt_path", best, "--episodes", 1).out)["env_steps"] == 320
    for name in ("mine/batch", "mine/round", "mine/evaluation"):
        points = curve("run", name)
        assert all(step == value for step, value in points)
        assert points[0][0] < 480 < points[-1][0]
    rates = curve("run", "lr-AdamW")
    assert rates[-1][0] == 640 - ROUND
    assert [rate for _, rate in rates] == pytest.approx([0.01 * 0.9 ** max(0, (at - 64) / ROUND) for at, _ in rates])
    rows = [row for path in Path("csv").rglob("metrics.csv") for row in csv.DictReader(path.open())]
    assert {int(row["step"]) - float(row["mine/round"]) for row in rows if row["mine/round"]} == {0}


@pytest.mark.parametrize("weights_only", [False, True])
def test_the_best_checkpoint_holds_the_weights_of_the_best_evaluation(command, weights_only):
    best = callbacks(ModelCheckpoint={"monitor": "eval/return_mean", "mode": "max", "save_weights_only": weights_only})
    command(*FIT, best, "--steps=1600", "--evaluation.every=160", "--data.env=toy_envs:Seasons-v0")
    step, _ = max(curve("run", "eval/return_mean"), key=lambda point: point[1])
    assert step < 1600
    (path,) = Path("run/lightning/checkpoints").iterdir()
    assert json.loads(command("test", "--ckpt_path", path, "--episodes", 1).out)["env_steps"] == step
    assert torch.load(path)["global_step"] == (step - 64) // ROUND


def test_early_stopping_counts_evaluations(command):
    stop = callbacks(EarlyStopping={"monitor": "eval/return_mean", "mode": "max", "patience": 3})
    command(*FIT, stop, "--data.env=toy_envs:Counter-v0", "--evaluation.every", 160)
    assert summary("run")["env_steps"] == 4 * 160


def test_a_scheduler_alone_steers_the_agents_optimizer_even_in_rounds_without_an_update(command):
    monitor = callbacks(LearningRateMonitor={})
    halving = ["--lr_scheduler=StepLR", "--lr_scheduler.step_size=10", "--lr_scheduler.gamma=0.5"]
    command(*FIT, monitor, *halving, "--data.replay_ratio=0.3", "--steps", 64 + 21 * ROUND)
    assert curve("run", "lr-Soap")[-1] == (64 + 20 * ROUND, 2e-3 / 4)
    assert "lr_scheduler" in command(*FIT, "--lr_scheduler.gamma=0.1", status=2).err


def test_a_plateau_is_counted_in_evaluations(command):
    plateau = "--lr_scheduler={class_path: lightning.pytorch.cli.ReduceLROnPlateau, init_args: %s}"
    plateau %= "{monitor: eval/return_mean, mode: max, patience: 1}"
    monitor = callbacks(LearningRateMonitor={})
    command(*FIT, monitor, plateau, "--data.env=toy_envs:Counter-v0", "--evaluation.every=160", "--steps=600")
    assert all(rate == pytest.approx(2e-3 if step < 480 else 2e-4) for step, rate in curve("run", "lr-Soap"))


@pytest.mark.parametrize(
    ("limit", "raised", "updates"),
    [
        ("max_steps=7", "max_steps=-1", 7),
        ("max_epochs=6", "max_epochs=-1", 5),
        ("max_time={microseconds: 300_000}", "max_time=null", None),
    ],
)
def test_a_limit_ends_the_run_evaluated_and_whole_and_raising_it_goes_on(command, limit, raised, updates):
    flags = [*FIT, "--data.env=toy_envs:Ring-v0", "--data.replay_ratio=8", "--data.capacity=1e5"]
    command(*flags, f"--trainer.{limit}")
    stopped = summary("run")
    assert stopped["updates"] == updates or updates is None
    assert stopped["env_steps"] == stopped["replay_steps"] == curve("run", "eval/return_mean")[-1][0]
    assert "Nothing to do" in command(*flags, f"--trainer.{limit}").out
    assert summary("run") == stopped

    steps = stopped["env_steps"] + 10 * ROUND
    command(*flags, f"--trainer.{raised}", "--steps", steps)
    assert (summary("run")["replay_steps"], summary("run")["updates"]) == (steps, 1 + (steps - 64) // 4)


def test_max_time_also_ends_a_warm_up(command):
    command(*FIT, "--data.warmup=1e9", "--steps=1e9", "--trainer.max_time={microseconds: 200_000}")
    assert summary("run")["updates"] == 0 < summary("run")["env_steps"]


def test_a_checkpoint_from_the_middle_of_a_round_continues_with_no_update_lost():
    settings = {"steps": 200, "replay_ratio": 8, "replay_dir": Path("replay")}
    every_third = ModelCheckpoint("kept", "{step}", every_n_train_steps=3, save_top_k=-1)
    updates = fit(*tiny("toy_envs:Counter-v0", **settings), [every_third], enable_checkpointing=True).global_step
    for limit in (-1, 1000):  # Lightning restarts otherwise when it has a max_steps
        agent, data = tiny("toy_envs:Counter-v0", **settings)
        assert fit(agent, data, ckpt_path="kept/step=15.ckpt", max_steps=limit).global_step == updates
        batch = sampled(data).steps
        is_next = batch.observation[:, 1:, 0] == batch.observation[:, :-1, 0] + 1
        assert (is_next | batch.first[:, 1:]).all()


def test_lightnings_default_checkpoint_is_written_once_without_an_evaluation():
    trainer = fit(*tiny("CartPole-v1", steps=200), enable_checkpointing=True)
    assert torch.load(trainer.checkpoint_callback.best_model_path)["global_step"] == trainer.global_step


REFUSED = {
    **dict.fromkeys(["fast_dev_run", "barebones"], "true"),
    **dict.fromkeys(["min_epochs", "min_steps", "limit_train_batches", "overfit_batches", "limit_val_batches"], 1),
    **dict.fromkeys(["limit_test_batches", "limit_predict_batches", "val_check_interval", "gradient_clip_val"], 1),
    **dict.fromkeys(["accumulate_grad_batches", "check_val_every_n_epoch", "num_sanity_val_steps"], 2),
    **dict.fromkeys(["default_root_dir", "model_registry"], "elsewhere"),
    "reload_dataloaders_every_n_epochs": 1,
    "gradient_clip_algorithm": "value",
    "enable_checkpointing": "false",
}
HARMLESS = {
    **dict.fromkeys(["enable_model_summary", "detect_anomaly", "benchmark", "sync_batchnorm"], "true"),
    **dict.fromkeys(["enable_progress_bar", "inference_mode", "use_distributed_sampler"], "false"),
    **dict.fromkeys(["enable_autolog_hparams", "logger"], "false"),
    "deterministic": "true",
    "profiler": "simple",
    "plugins": "LightningEnvironment",
}
TESTED_ELSEWHERE = "accelerator strategy devices num_nodes precision callbacks log_every_n_steps"


def test_no_trainer_flag_is_overlooked():
    limits = ["max_steps", "max_epochs", "max_time"]
    assert {*REFUSED, *HARMLESS, *limits, *TESTED_ELSEWHERE.split()} == set(inspect.signature(Trainer).parameters)
    assert set(REFUSED) == set(REFUSED_BY_THE_COMMAND)


@pytest.mark.parametrize(("flag", "value"), [*REFUSED.items(), ("strategy", "ddp_spawn"), ("max_epochs", 1000)])
def test_a_flag_without_meaning_here_is_refused_by_name(command, flag, value):
    before = contents(".")
    assert f"trainer.{flag}" in command(*FIT, f"--trainer.{flag}={value}", status=2).err
    assert contents(".") == before


def test_such_flags_are_refused_from_python_too():
    with pytest.raises(InputError, match=r"trainer\.limit_train_batches cannot be 7"):
        fit(*tiny("CartPole-v1"), limit_train_batches=7)


def test_the_other_flags_change_nothing_that_is_learned(command, request):
    request.addfinalizer(partial(torch.use_deterministic_algorithms, False))
    command(*FIT, "--steps=200", "--run_dir=plain")
    command(*FIT, "--steps=200", *(f"--trainer.{flag}={value}" for flag, value in HARMLESS.items()))
    assert curve("run", "loss/extrinsic") == curve("plain", "loss/extrinsic")


def test_torchs_generator_moves_on_with_a_restart():
    draws = []

    class Draw(Callback):
        def on_train_start(self, trainer, pl_module):
            draws.append(torch.rand(()).item())

    for path in (None, "run.ckpt"):
        fit(*tiny("CartPole-v1", steps=32), [Draw()], ckpt_path=path).save_checkpoint("run.ckpt")
    assert draws[0] != draws[1]


def test_a_checkpoint_of_the_command_loads_with_its_own_settings_and_the_manual_inspects_it(command):
    command(*FIT, "--config=byol-explore", "--model.family.size=3", "--model.lifelong.horizon=2", "--steps=300")
    Path("runs").mkdir()
    Path("run").rename("runs/cartpole")
    names = documented("lightning.md", 1)
    agent, seen = names["agent"], names["seen"]
    assert (agent.num_arms, agent.lifelong.horizon, agent.episodic, agent.hparams.network["state"]) == (3, 2, None, 16)
    torch.testing.assert_close(agent.state_dict(), torch.load("runs/cartpole/checkpoints/last.ckpt")["state_dict"])
    assert (seen.q_values.shape, seen.embedding.shape, seen.bonus.shape) == ((2, 2, 3, 2), (2, 16), (2,))


def test_a_checkpoint_from_python_loads_with_its_own_settings():
    agent, data = tiny(
        "CartPole-v1", agent={"lifelong": partial(ByolExplore, horizon=3), "repeat_penalty": 2}, steps=100
    )
    fit(agent, data).save_checkpoint("run.ckpt")
    loaded = Agent.load_from_checkpoint("run.ckpt")
    assert (loaded.spec, loaded.lifelong.horizon, loaded.settings.repeat_penalty) == (agent.spec, 3, 2)
    assert loaded(batch := sampled(data), 2).loss == agent(batch, 2).loss
    assert Agent.load_from_checkpoint("run.ckpt", spec=data.spec, repeat_penalty=1).settings.network.state == 16


def test_a_method_without_a_name_must_be_given_again():
    method = {"lifelong": lambda dimensions: ByolExplore(dimensions, 3)}
    fit(*tiny("CartPole-v1", agent=method, steps=16)).save_checkpoint("run.ckpt")
    with pytest.raises(InputError, match=r"model\.lifelong"):
        Agent.load_from_checkpoint("run.ckpt")
    assert Agent.load_from_checkpoint("run.ckpt", **method).lifelong.horizon == 3


def test_inspecting_a_few_steps_gives_what_training_sees_in_a_batch():
    agent, data = tiny("toy_envs:Counter-v0", {"length": 9}, agent={"lifelong": ByolExplore}, steps=600, batch_size=64)
    fit(agent, data)
    steps = sampled(data).steps
    rollout, q, _ = unroll(agent, steps, torch.zeros(64, 16))
    bonus = agent.reward(between(steps, 1), agent.lifelong(rollout)).intrinsic
    row = int(steps.first[:, 0].nonzero()[0])
    env = gym.make("toy_envs:Counter-v0", length=9)
    for count in (1, 2, 5):
        seen = agent.inspect(env, range(count), steps.action[row, 1:count].tolist(), [1] * (count - 1))
        torch.testing.assert_close(seen.q_values, q[row, :count])
        torch.testing.assert_close(seen.embedding, rollout.embedding[row, :count])
        np.testing.assert_allclose(seen.bonus, [0, *bonus[row, : count - 1].tolist()], rtol=0.2)
