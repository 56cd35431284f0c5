"""`play` and `export`, and the pictures of a run."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
import torch
from mlflow import MlflowClient
from PIL import Image

from explore57.app.exported import ExportedPolicy
from explore57.app.media import filming, video
from explore57.datamodules.envs.task import open_task
from explore57.datamodules.envs.vector import Environments
from explore57.errors import InputError
from explore57.files import read_rows
from explore57.modules.curiosity import NearestNeighbours

from support import TINY_FLAGS, contents, documented, finish, fit, launch, summary, tiny, wait_until, wake_heads

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]
DEEP_SEA = ["--data.env", "DeepSea-v0", "--data.env_kwargs", "{size: 6}"]


def frames(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def test_a_run_ends_with_a_video_and_a_map_in_mlflow_and_play_makes_more(command, store):
    command(*FIT, *DEEP_SEA, "--steps", 2800, "--data.warmup", 2600, "--video.max_steps", 4)
    listed = MlflowClient(store).list_artifacts(summary("run")["mlflow_run_id"], "media")
    assert [each.path for each in listed] == ["media/map-0000002800.png", "media/video-0000002800.mp4"]
    assert len(frames("run/media/video-0000002800.mp4")) == 1 + 4
    rows = read_rows(Path("run/visits.jsonl"))[0]
    assert sum(row["0,0"] for row in rows) == 2800 / 7
    assert not any("0,1" in row for row in rows)

    assert "arm 2, 6 steps" in command("play", "--run_dir", "run", "--out", "a b/é.gif", "--arm", 2).out
    pictures = frames("a b/é.gif")
    assert [int(picture[:, :420].min(axis=2).max(axis=1).argmax()) // 70 for picture in pictures] == [*range(6), 5]


def test_videos_are_made_while_training_goes_on(store):
    process = launch(*FIT, *DEEP_SEA, "--steps", "1e9", "--checkpoint_seconds", 1, "--video={seconds: 1, max_steps: 9}")
    wait_until(lambda: psutil.Process(process.pid).children() or process.poll() is not None)
    psutil.Process(process.pid).suspend()  # the filming gets only idle cores
    wait_until(lambda: list(Path("run/media").glob("*.mp4")), timeout=400)
    psutil.Process(process.pid).resume()
    client, run_id = MlflowClient(store), Path("run/mlflow_run_id")
    wait_until(lambda: run_id.exists() and client.list_artifacts(run_id.read_text(), "media"))
    process.terminate()
    finish(process, status=143)


def test_the_filmed_signals_are_those_that_the_agent_acts_on(monkeypatch):
    monkeypatch.setattr(filming, "WINDOW", 4)
    agent, data = tiny("DeepSea-v0", agent={"lifelong": None, "repeat_penalty": 0}, steps=16)
    fit(agent, data)
    wake_heads(agent)
    envs, camera = data.task.make_filmed(0)
    actor = data.evaluator(envs, 3, np.random.default_rng(0), with_novelty=True)
    policy, best = actor.policy._step, []
    actor.policy._step = lambda *seen: best.append((result := policy(*seen))[0][0].max()) or result
    moments = list(filming._moments(agent, actor, camera, 3))
    assert [moment.step for moment in moments] == list(range(11))
    assert [moment.curiosity for moment in moments] == pytest.approx([0, *[0.2] * 9, 0])
    np.testing.assert_allclose([each.extrinsic_value + each.intrinsic_value for each in moments], best, atol=5e-3)


def test_the_closing_video_feels_the_novelty_that_training_has_counted():
    settings = {"episodic": "rare_pixels", "lifelong": None, "intrinsic_scale": 1}
    agent, data = tiny("toy_envs:Screen-v0", {"plain_episodes": 99}, agent=settings, steps=340, warmup=1000)
    fit(agent, data)
    agent.episodic.episodes *= 3  # each sight is now one that a third of the episodes have had
    actor = data.evaluator(data.task.make([0], 1), 0, np.random.default_rng(0), with_novelty=True)
    assert [actor.step()[0].novelty[0] for _ in range(4)][3] == pytest.approx(np.log1p(0.01 * 61 / 21))


def test_agent57_is_evaluated_and_exported_with_its_novelty_statistics(command, monkeypatch):
    command(*FIT, "--config", "agent57", "--steps", 200)
    saved = torch.load("run/checkpoints/last.ckpt")["state_dict"]["episodic.distance_count"]
    at_start, forward = [], NearestNeighbours.forward

    def watched(novelty, step, features):
        at_start.append(float(novelty.distance_count))
        return forward(novelty, step, features)

    monkeypatch.setattr(NearestNeighbours, "forward", watched)
    command("export", "--run_dir", "run", "--out", "policy.pt", "--episodes", 1)
    ExportedPolicy("policy.pt")(np.zeros(4))
    assert at_start[0] == at_start[-1] == saved > 0


def test_ataris_camera_sees_the_episode_that_the_agent_plays():
    envs, camera = open_task("ALE/MontezumaRevenge-v5", {"repeat_action_probability": 0.25}).make_filmed(7)
    seen, rng = envs.reset(), np.random.default_rng(0)
    while not seen.last[0]:
        assert not camera._emulator.game_over()
        seen = envs.step(action := rng.integers(18, size=1))
        camera.follow(action[0])
    assert camera._emulator.game_over()
    assert (camera.room(), camera.picture().shape) == (1, (210, 160, 3))


@pytest.mark.parametrize(("name", "length"), [("long.mp4", 27_000), ("long.gif", 2000)])
def test_a_long_video_is_written_as_it_comes(name, length):
    rng, sizes = np.random.default_rng(0), []
    with video.video_writer(Path(name)) as write:
        for index in range(length):
            write(Image.frombytes("RGB", (8, 8), rng.bytes(192)))
            if index in (length // 2, length - 1):
                sizes.append(Path(f"{name}.partial").stat().st_size)
    assert sizes[1] > 1.5 * sizes[0] > 0
    with av.open(name) as container:
        assert sum(packet.size > 0 for packet in container.demux()) == length


@pytest.mark.parametrize(
    "task",
    [
        ["--model.family.prior_scale", 3, *DEEP_SEA],
        ["--config", "minigrid", "--data.env_kwargs", "{max_steps: 40}", "--data.warmup", 64],
        ["--data.env", "toy_envs:Corridor-v0", "--data.env_kwargs", "{length: 4}"],
        ["--data.env", "ALE/Freeway-v5", "--data.env_kwargs", "{max_num_frames_per_episode: 150}"],
        ["--config", "agent57", "--data.env", "toy_envs:Corridor-v0", "--data.env_kwargs", "{length: 4}"],
    ],
    ids=["priors", "repeat penalty", "actions from -1", "atari", "reads rewards"],
)
def test_an_exported_policy_takes_the_actions_of_test(command, monkeypatch, task):
    flags = ["--run_dir", "run", "--trainer.precision", "32-true", "--trainer.accelerator", "cpu"]
    command("fit", *task, *TINY_FLAGS, *flags, "--steps", 200, "--evaluation.episodes", 0)
    command("export", *flags, "--arm", 3, "--episodes", 1, "--out", "policy.pt")
    seeds, actions, step = [], [], Environments.step

    def recorded(envs, action):
        seeds[:], actions[len(actions) :] = envs.seeds, action
        return step(envs, action)

    monkeypatch.setattr(Environments, "step", recorded)
    monkeypatch.setattr("explore57.datamodules.dithering.EpsilonGreedy.__call__", lambda _, q, *__: q.argmax(1))
    result = json.loads(command("test", *flags, "--arm", 3, "--episodes", 1).out)
    shutil.rmtree("run")

    policy = ExportedPolicy("policy.pt")
    (observation, _), reward = policy.env.reset(seed=int(seeds[0])), None
    for expected in actions:
        action = policy(observation, reward)
        assert action - policy.env.action_space.start == expected
        observation, reward, terminated, truncated, _ = policy.env.step(action)
    assert terminated or truncated
    assert policy.score["protocol"] == result["protocol"]


def test_the_documented_loop_plays_an_export(command):
    command(*FIT, "--data.env", "toy_envs:Counter-v0", "--steps", 100)
    assert json.loads(command("export", "--run_dir", "run", "--out", "policy.pt").out)["return_mean"] == 3
    assert torch.load("policy.pt", weights_only=True)["score"]["episodes"] == 100
    assert Path("policy.pt").stat().st_size < Path("run/checkpoints/last.ckpt").stat().st_size / 5
    assert documented("sharing.md")["observation"] == 3
    with pytest.raises(InputError, match="needs the observations of toy_envs:Counter-v0"):
        ExportedPolicy("policy.pt", open_task("CartPole-v1", {}).make_plain())
    with pytest.raises(InputError, match="is no explore57 policy"):
        ExportedPolicy("run/checkpoints/last.ckpt")


def test_bad_input_gets_a_message_and_loses_no_output(command):
    command(*FIT, "--data.env", "toy_envs:Counter-v0", "--steps", 20, "--video.max_steps", 9)
    for name in ("old.mp4", "old.pt"):
        Path(name).write_text("precious")
    before = contents(".")
    for arguments, message in [
        (["play", "--out", "old.mp4"], "toy_envs:Counter-v0 cannot render"),
        (["play", "--out", "old.pt"], "must end in .mp4 or .gif"),
        (["play", "--out", "old.mp4", "--arm", 6], "arm must be between 0 and 5"),
        (["play", "--out", "old.mp4", "--run_dir", "missing"], "there is no checkpoint"),
        (["export", "--out", "run/checkpoints/last.ckpt"], "must end in .pt"),
        (["export", "--out", "old.pt", "--episodes", 0], "episodes must be at least 1"),
        (["export"], "--out"),
    ]:
        assert message in command(arguments[0], "--run_dir", "run", *arguments[1:], status=2).err
    assert contents(".") == before
