"""A researcher's everyday steps: no reward, warm starts, the best checkpoint, held-out levels, and `--help`."""

import json
import re
import shlex
from pathlib import Path

import pytest
import torch

from explore57.app import usage
from explore57.app.exported import ExportedPolicy
from explore57.app.fit import FitCLI
from explore57.app.presets import PRESETS
from explore57.callbacks.checkpointing import read_checkpoint
from explore57.callbacks.evaluation import Evaluation

from support import TINY_FLAGS, contents, curve, summary

FIT = ["fit", *TINY_FLAGS, "--run_dir=run", "--data.env=toy_envs:Counter-v0", "--steps=128"]


def weights(run_dir, name="last"):
    return read_checkpoint(Path(run_dir, "checkpoints", f"{name}.ckpt"))["state_dict"]


def are_equal(first, second, prefix=""):
    return all(torch.equal(first[key], second[key]) for key in first if key.startswith(prefix))


def test_without_reward_its_size_changes_the_curves_and_nothing_that_is_learned(command):
    flags = [*FIT, "--data.env=toy_envs:Corridor-v0", "--data.env_kwargs.length=1", "--data.reward_free=true"]
    flags += ["--model.network.reads_rewards=true", "--data.wrappers+=gymnasium.wrappers.ClipReward"]
    flags += ["--data.max_repeat=1"]  # so that every episode arrives
    for name, limit in (("paid", 1), ("unpaid", 0)):
        command(*flags, f"--data.wrappers.max_reward={limit}", f"--run_dir={name}")
    assert are_equal(weights("paid"), weights("unpaid"))
    assert curve("paid", "train/return_mean") == [(128, 1)]
    assert curve("paid", "exploration/first_reward_step")
    assert not any(value for _, value in curve("paid", "values/extrinsic"))


def test_a_warm_start_takes_the_weights_once_and_nothing_else(command):
    command(*FIT, "--run_dir=source")
    flags = [*FIT, "--init_from=source", "--seed_everything=1", "--data.env_kwargs.reward=2"]
    assert "Weights from source: q_network" in command(*flags, "--steps=32").out  # within the warm-up
    assert are_equal(weights("run"), weights("source"), ("q_network", "target_network", "lifelong"))
    assert not are_equal(weights("run"), weights("source"), "reward")
    assert (summary("run")["replay_steps"], summary("run")["updates"]) == (32, 0)

    Path("source").rename("gone")
    assert "Weights from" not in command(*flags).out
    assert not are_equal(weights("run"), weights("gone"), "q_network")
    command("test", "--run_dir=run", "--episodes=1")


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--init_from=nowhere", "nowhere"),
        ("--model.network.state=8", "another Q-network"),
        ("--data.env_kwargs.length=9", "observation space"),
    ],
)
def test_a_warm_start_that_cannot_fit_is_refused(command, flag, message):
    command(*FIT, "--run_dir=source", "--steps=16")
    assert message in command(*FIT, "--init_from=source", flag, status=2).err
    assert not Path("run").exists()


def test_the_best_evaluations_weights_are_kept_across_restarts(command, monkeypatch):
    returns = iter([1, 5, 2, 5])
    monkeypatch.setattr(Evaluation, "_play", lambda *_: {"return_mean": next(returns), "episodes": 1})
    command(*FIT, "--evaluation.every=64")
    at_its_best = weights("run")
    command(*FIT, "--evaluation.every=64", "--steps=256")
    assert are_equal(weights("run", "best"), at_its_best)
    assert not are_equal(weights("run"), at_its_best)
    assert summary("run")["best"] | {"updates": 0} == {"env_steps": 128, "updates": 0, "return_mean": 5}
    for arguments in (["test"], ["export", "--out=policy.pt"]):
        assert json.loads(command(*arguments, "--run_dir=run", "--ckpt_path=best").out)["env_steps"] == 128


def test_evaluations_and_tests_play_the_held_out_setting(command):
    command(*FIT, "--data.env_kwargs.length=4", "--evaluation.env_kwargs.reward=10")
    assert (curve("run", "train/return_mean"), curve("run", "eval/return_mean")) == ([(128, 4)], [(128, 40)])
    for flags, score in [([], 40), (["--data.env_kwargs.reward=2"], 8), (["--evaluation.env_kwargs.reward=3"], 12)]:
        assert json.loads(command("export", "--run_dir=run", "--out=policy.pt", *flags).out)["return_mean"] == score
        assert ExportedPolicy("policy.pt").env.unwrapped.reward == score / 4

    before = contents("run")
    assert "evaluation.env_kwargs" in command(*FIT, "--steps=256", "--evaluation.env_kwargs.reward=1", status=2).err
    assert contents("run") == before
    assert "space" in command(*FIT, "--run_dir=other", "--evaluation.env_kwargs.length=9", status=2).err


@pytest.mark.parametrize("subcommand", usage.OWN_FLAGS)
def test_the_short_help_names_only_flags_that_exist(command, subcommand):
    short, full = (command(subcommand, flag).out for flag in ("--help", usage.FULL_HELP))
    assert len(short.splitlines()) < 100 < len(full.splitlines())
    flags = set(re.findall(r"--[a-z_.]+[a-z]", short)) - {usage.FULL_HELP, "--data.env_kwargs.size"}
    assert flags <= set(re.findall(r"--[a-z_.]+[a-z]", full))
    assert all(f"  {name} " in short for name in PRESETS) == (subcommand == "fit")


def test_the_helps_example_of_a_method_means_what_it_says():
    (example,) = (each for each in usage.EXAMPLES["fit"] if "rnd" in each)
    assert type(FitCLI(shlex.split(example)).model.lifelong).__name__ == "Rnd"
