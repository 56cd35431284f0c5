"""Runs (format 2) and policies (format 1) that version 0.3.0 wrote, beside the scores and actions that it gave."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from explore57.app.exported import ExportedPolicy
from explore57.modules.agent import Agent

from support import curve, summary

CHECKPOINT = "run/checkpoints/last.ckpt"


@pytest.fixture(params=["default", "agent57", "atari"])
def expected(request):
    shutil.copytree(Path(__file__).with_name("format_2") / request.param, "run")
    return json.loads(Path("run/expected.json").read_text())


def test_a_run_scores_the_same_and_continues_with_all_its_state(command, expected):
    test = ["test", "--run_dir", "run", "--episodes", 10, "--trainer.precision", "32-true"]
    result = json.loads(command(*test).out)
    if "reads_rewards: true" in Path("run/config.yaml").read_text():  # 0.3.0 evaluated it without its saved statistics
        assert result["return_mean"] == pytest.approx(expected["test"]["return_mean"], rel=0.01)
    else:
        unscored = {"success_rate": None}  # 0.3.0 took any positive return for a success
        assert result | unscored == expected["test"] | unscored
    old, before, points = torch.load(CHECKPOINT), summary("run"), curve("run", "eval/return_mean")
    agent = Agent.load_from_checkpoint(CHECKPOINT)
    assert agent.reward.mean == old["state_dict"]["normalizer.mean"] > 0
    torch.testing.assert_close(agent.episodic.state_dict(), old["IterableDataModule"]["ranks"][0]["policy"])
    assert f"familiar_share: {agent.settings.reward_floor}" in old["explore57"]["config"]

    command("fit", "--run_dir", "run", "--steps", before["env_steps"] + 160, "--data.capacity", 5000)
    after, new = summary("run"), torch.load(CHECKPOINT)
    assert (after["replay_steps"], after["updates"]) == (before["replay_steps"] + 160, before["updates"] + 20)
    assert after["train_seconds"] > before["train_seconds"]
    assert curve("run", "eval/return_mean")[:-1] == points
    optimizer = new["optimizer_states"][0]
    assert (optimizer["param_groups"][0].get("step") or optimizer["state"][0]["step"]) == after["updates"]
    assert json.loads(command(*test).out)["env_steps"] == after["env_steps"]
    command("report", "run", "--out", "report")


def test_a_policy_takes_the_same_actions(expected):
    policy = ExportedPolicy("run/policy.pt")
    (observation, _), reward = policy.env.reset(seed=0), 0
    for action in expected["actions"]:
        assert policy(observation, reward) == action
        observation, reward, *_ = policy.env.step(action)
    assert policy.score == expected["test"]
