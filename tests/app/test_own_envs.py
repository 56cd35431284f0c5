"""Environments as people write them, from the command line."""

import json
import re
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml
from lightning.pytorch import Callback

from explore57.app.exported import ExportedPolicy
from explore57.datamodules.envs.crafter import crafter_score
from explore57.datamodules.envs.task import open_task
from explore57.errors import InputError, RunError
from explore57.modules.family import PolicyFamily
from explore57.modules.targets import Backup, SplitTargets, Transitions

from support import TESTS, TINY_FLAGS, curve, fit, sampled, tiny
from wild_envs import Errand

FIT = ["fit", *TINY_FLAGS, "--run_dir=run", "--steps=96"]
LEARN = [*FIT, "--steps=1600", "--data.replay_ratio=4", "--data.max_epsilon=1", "--data.min_epsilon=0.5"]
LEARN += ["--model.lifelong=null", "--model.episodic=none"]


def scored(command, *flags):
    return json.loads(command("test", "--run_dir=run", "--episodes=20", *flags).out)


@pytest.mark.parametrize(
    ("env", "flags", "success"),
    [
        ("wild_envs:Errand-v0", [], None),
        ("wild_envs:Errand-v0", ["--data.env_kwargs={last: {is_success: false}}"], 0),
        ("wild_envs:Errand-v0", ["--data.env_kwargs={last: {is_success: true}, pay: -1}"], 1),
        ("wild_envs:Errand-v0", ["--data.env_kwargs={last: {is_success: false}}", "--data.success_return=10"], 1),
        ("wild_envs:Par-v0", [], 1),
        ("wild_envs:Par-v0", ["--data.env_kwargs={last: {is_success: false}}"], 0),
        ("wild_envs:Par-v0", ["--data.success_return=11"], 0),
        ("CartPole-v1", [], 0),
    ],
)
def test_success_is_the_environments_own_notion(command, env, flags, success):
    command(*FIT, "--data.env", env, *flags)
    assert scored(command).get("success_rate") == success
    assert [value for _, value in curve("run", "eval/success_rate")] == ([] if success is None else [success])


def test_numbers_in_info_are_logged_tested_and_reported(command):
    command(*FIT, "--data.env=wild_envs:Errand-v0", "--data.env_kwargs={last: {odd/key?: 3}}")
    assert curve("run", "train/info/bag/coins") == curve("run", "eval/info/bag/coins") == [(96, 4)]
    assert scored(command)["info"] == {"bag/coins": 4, "odd_key_": 3}
    assert "unsolved" not in command("report", "run", "--out=report", "--metric=eval/info/bag/coins").out
    assert Path("report/curves.csv").read_text().splitlines()[1].split(",")[2:4] == ["96", "4.0"]


@pytest.mark.parametrize(("env", "score"), [("Scaled", 10), ("Boxed", 4)])
def test_the_score_is_the_environments_own(command, env, score):
    command(*FIT, f"--data.env=wild_envs:{env}-v0")
    assert curve("run", "train/return_mean") == curve("run", "eval/return_mean") == [(96, score)]


def test_the_learner_gets_the_wrapped_reward():
    clip = {"class_path": "gymnasium.wrappers.ClipReward", "init_args": {"max_reward": 1}}
    agent, data = tiny("wild_envs:Errand-v0", wrappers=[clip], steps=128)
    fit(agent, data)
    assert sampled(data).steps.reward.max() == 1


def test_wrappers_apply_in_order_and_a_repeated_command_does_not_double_them(command):
    flags = ["--data.env=MiniGrid-Empty-5x5-v0", "--data.wrappers+", "minigrid.wrappers.ImgObsWrapper"]
    flags += ["--data.wrappers+=gymnasium.wrappers.FrameStackObservation", "--data.wrappers.stack_size=2"]
    assert "(grid, 7x7x6)" in command(*FIT, *flags).out
    assert "(grid, 7x7x6)" in command(*FIT, *flags, "--steps=128", "--data.replay_ratio=1").out
    assert "data.wrappers" in command(*FIT, *flags[:3], "--steps=160", status=2).err
    command("export", "--run_dir=run", "--out=policy.pt", "--episodes=1")
    policy = ExportedPolicy("policy.pt")
    assert policy(policy.env.reset()[0]) in policy.env.action_space


@pytest.mark.parametrize("wrapper", ["this.s", {"class_path": "antigravity.fly"}, "numpy.load"])
def test_a_stored_config_runs_only_wrappers(command, wrapper):
    command(*FIT)
    checkpoint = torch.load("run/checkpoints/last.ckpt")
    config = yaml.safe_load(checkpoint["explore57"]["config"])
    config["data"]["wrappers"] = [wrapper]
    checkpoint["explore57"]["config"] = yaml.safe_dump(config)
    torch.save(checkpoint, "theirs.ckpt")
    message = command("test", "--ckpt_path=theirs.ckpt", status=2).err
    assert "Python's own module" in message or "Expected 'numpy.load' to be a function that returns" in message
    assert not {"this", "antigravity"} & set(sys.modules)


def test_a_normalised_observation_means_the_same_everywhere(command, monkeypatch):
    flags = ["--data.env=wild_envs:Offset-v0", "--data.wrappers+=gymnasium.wrappers.NormalizeObservation"]
    command(*LEARN, *flags)
    monkeypatch.setattr("explore57.datamodules.envs.generic.CALIBRATION_STEPS", 0)  # so it cannot be measured again
    command("fit", "--run_dir=run", "--steps=1700")
    assert [value for _, value in curve("run", "eval/return_mean")] == [1, 1]
    assert json.loads(command("export", "--run_dir=run", "--out=policy.pt").out)["return_mean"] == 1
    for env in (None, gym.wrappers.NormalizeObservation(gym.make("Offset-v0"))):
        policy = ExportedPolicy("policy.pt", env)
        for seed in range(8):
            policy.reset()
            observation = policy.env.reset(seed=seed)[0]
            assert abs(observation) == pytest.approx(1, abs=0.1)
            assert policy.env.step(policy(observation))[1] == 1


@pytest.mark.parametrize("env", ["Glyphs", "Planes", "Levers", "Throttle"])
def test_other_spaces_are_learned_and_exported(command, env):
    command(*LEARN, f"--data.env=wild_envs:{env}-v0")
    assert json.loads(command("export", "--run_dir=run", "--out=policy.pt").out)["return_mean"] == 1
    policy = ExportedPolicy("policy.pt")
    assert policy.env.step(policy(policy.env.reset()[0]))[1] == 1


@pytest.mark.parametrize("style", ["info", "observation", "method"])
def test_no_illegal_action_is_taken(command, style):
    flags = ["--data.env=wild_envs:Rules-v0", f"--data.env_kwargs.style={style}", "--data.max_repeat=4"]
    command(*FIT, *flags, "--steps=300", "--data.max_epsilon=0.9")
    assert np.isfinite(curve("run", "loss/extrinsic")).all()
    command("export", "--run_dir=run", "--out=policy.pt")
    policy = ExportedPolicy("policy.pt")
    observation, info = policy.env.reset()
    assert policy.env.step(policy(observation, info=info))[1] == 2.5
    if style == "info":
        with pytest.raises(InputError, match="action mask"):
            policy(observation)


@pytest.mark.parametrize("trace", ["retrace", "soft_watkins", "peng"])
def test_an_illegal_actions_value_reaches_no_target(trace):
    targets, generator = SplitTargets(PolicyFamily(), Backup(trace=trace)), torch.Generator().manual_seed(0)
    q = torch.randn(3, 6, 2, len(targets.betas), 4, generator=generator)
    legal = torch.rand(3, 6, 4, generator=generator).argsort(-1) < 2
    never = torch.zeros(3, 5, dtype=torch.bool)
    steps = Transitions(legal[:, :-1].int().argmax(-1), torch.ones(3, 5, 2), never, ~never, legal)
    lured = q + 100 * ~legal[:, :, None, None]
    assert torch.equal(*(targets(q_online=each, q_target=each, steps=steps) for each in (q, lured)))


def test_the_replayed_mask_reaches_the_targets():
    agent, data = tiny("wild_envs:Rules-v0", steps=200)
    seen = []
    agent.targets.register_forward_pre_hook(lambda _, __, given: seen.append(given["steps"]), with_kwargs=True)
    fit(agent, data, [Callback()])
    steps = seen[-1]
    assert (steps.legal[:, :-1].sum(-1)[steps.valid] == 2).all()
    assert steps.legal.gather(-1, steps.action[..., None])[..., 0][steps.valid].all()


def test_one_instance_trains_evaluates_and_is_filmed(command):
    flags = [*LEARN, "--data.env=wild_envs:Robot-v0", "--evaluation.every=400", "--video.max_steps=5"]
    assert "--data.num_envs 1" in command(*flags, "--run_dir=many", status=2).err
    command(*flags, "--data.num_envs=1")
    assert [step for step, _ in curve("run", "eval/return_mean")] == [400, 800, 1200, 1600]
    assert scored(command)["return_mean"] == curve("run", "eval/return_mean")[-1][1] == 1
    assert any(Path("run/media").iterdir())


def test_instances_that_are_one_object_are_refused(command):
    assert "all its instances are one object" in command(*FIT, "--data.env=wild_envs:Shared-v0", status=2).err


def test_global_generators_give_one_result_with_and_without_workers():
    def rewards(workers):
        envs = open_task("wild_envs:Lottery-v0", {}, workers).make([1, 2], cores=1)
        envs.reset()
        drawn = np.array([envs.step(np.zeros(2, int)).reward for _ in range(4)])
        envs.close()
        return drawn

    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert np.array_equal(alone := rewards(False), rewards(True))
    assert len(np.unique(alone)) == 8
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_workers_serve_a_notebooks_environment_and_report_any_exception(monkeypatch):
    class Mine(gym.make("wild_envs:Locked-v0").unwrapped.__class__):
        pass

    monkeypatch.setattr(sys.modules["__main__"], "Mine", Mine, raising=False)
    monkeypatch.setitem(gym.registry, "Mine-v0", gym.envs.registration.EnvSpec("Mine-v0", "__main__:Mine"))
    envs = open_task("Mine-v0", {}, True).make([0], cores=1)
    envs.reset()
    with pytest.raises(RunError, match=r"Mine-v0 failed: OSError: .*the line is down"):
        [envs.step(np.zeros(1, int)) for _ in range(200)]
    envs.close()


def test_a_slow_environment_gets_workers(monkeypatch):
    asked = []
    monkeypatch.setattr(
        "explore57.datamodules.envs.generic.AsyncVectorEnv",
        lambda makers, **_: asked.append(len(makers)) or types.SimpleNamespace(num_envs=2),
    )
    for workers in (None, False):
        open_task("wild_envs:Slow-v0", {}, workers).make([0, 1], cores=1)
    assert asked == [2]


def test_a_picture_in_shares_of_one_is_not_black():
    envs, camera = open_task("wild_envs:Quiz-v0", {}).make_filmed(0)
    envs.reset()
    assert (camera.picture() == 127).all()


@pytest.mark.parametrize("name", ["BreakoutNoFrameskip-v4", "Breakout-v4", "ale_py:ALE/Breakout-v5"])
def test_any_other_atari_id_is_refused_with_the_one_to_use(name):
    with pytest.raises(InputError, match="use ALE/Breakout-v5 with"):
        open_task(name, {})


def test_a_game_mode_is_played_under_the_same_protocol():
    def play(**changes):
        envs = open_task("ALE/SpaceInvaders-v5", {"noop_max": 0, **changes}).make([0], cores=1)
        envs.reset()
        steps = [envs.step(np.array([action])) for action in np.random.default_rng(0).integers(18, size=150)]
        return np.array([each.observation[0] for each in steps], float), [each.score[0] for each in steps]

    (frames, scores), (same_frames, same_scores) = play(), play(mode=0)
    assert sum(scores) > 0
    assert scores == same_scores == play(obs_type="ram")[1]
    assert np.abs(frames - same_frames).mean() < 2 < np.abs(frames - play(mode=1)[0]).max()
    assert not np.array_equal(same_frames, play(difficulty=1)[0])


def test_ram_trains_and_another_mode_has_no_human_score(command):
    command(
        *FIT,
        "--data.env=ALE/Breakout-v5",
        "--data.num_envs=2",
        "--data.env_kwargs={obs_type: ram, mode: 4, max_num_frames_per_episode: 200}",
    )
    result = scored(command, "--episodes=1")
    assert result["protocol"]["mode"] == 4
    assert "human_normalized" not in result


def test_frames_beyond_memory_are_refused_at_once(command, monkeypatch):
    monkeypatch.setattr("explore57.datamodules.memory.memory_limit", lambda: 8e9)
    message = command(
        "fit", "--run_dir=run", "--data.env=wild_envs:Cinema-v0", "--model.network.embedding=8", status=2
    ).err
    assert "would fit" in message
    assert not Path("run").exists()


def test_crafters_score_is_the_geometric_mean_of_its_achievements(command):
    rates = {"achievements/wood": 0.99, "achievements/diamond": 0, "other": 7}
    assert crafter_score("CrafterReward-v1", rates) == {"crafter_score": pytest.approx(9)}
    assert not crafter_score(Errand.__name__, rates)
    pytest.importorskip("crafter")
    command(
        *FIT,
        "--data.env=CrafterReward-v1",
        "--data.env_kwargs={length: 30, area: [16, 16]}",
        "--data.num_envs=2",
        "--data.env_subprocesses=false",
    )
    result = scored(command, "--episodes=2")
    assert len(result["info"]) == 22
    assert result["crafter_score"] == crafter_score("CrafterReward-v1", result["info"])["crafter_score"]
    assert curve("run", "exploration/crafter_score") == curve("run", "train/crafter_score")


SUITES = re.findall(
    r'\| `(?:"\.\[)?(\w+).*` \| `explore57 (fit .*)` \|', (TESTS.parent / "docs/environments.md").read_text()
)


@pytest.mark.parametrize(("package", "line"), SUITES, ids=dict(SUITES))
def test_the_manuals_command_for_another_suite_trains(command, package, line):
    pytest.importorskip(package)
    command(*line.split(), *FIT[1:], "--data.num_envs=2", "--evaluation.episodes=0", "--data.env_subprocesses=false")
    assert np.isfinite(curve("run", "loss/extrinsic")[-1][1])


def test_a_namespace_is_registered_by_its_packages_entry_point(monkeypatch):
    Path("arcade-1.dist-info").mkdir()
    Path("arcade-1.dist-info/METADATA").write_text("Name: arcade")
    Path("arcade-1.dist-info/entry_points.txt").write_text("[gymnasium.envs]\nArcade = wild_envs:register_arcade")
    monkeypatch.syspath_prepend(Path.cwd())
    assert open_task("Arcade/Quiz-v0", {}).spec.num_actions == 2
