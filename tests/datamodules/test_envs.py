import multiprocessing
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from explore57.datamodules.envs.deep_sea import DeepSea
from explore57.datamodules.envs.packed import PackedEnv
from explore57.datamodules.envs.task import open_task
from explore57.datamodules.envs.vector import STAND_BY
from explore57.errors import InputError, RunError

from toy_envs import Noise


@pytest.mark.parametrize(
    ("name", "kwargs", "subprocesses", "terminal"),
    [
        ("ALE/Pong-v5", {"max_num_frames_per_episode": 80}, False, False),
        ("ALE/Breakout-v5", {}, False, True),
        ("MountainCar-v0", {"max_episode_steps": 7}, False, False),
        ("DeepSea-v0", {"size": 4}, True, True),
    ],
)
def test_both_adapters_step_by_one_convention(name, kwargs, subprocesses, terminal):
    task, rng = open_task(name, kwargs, subprocesses), np.random.default_rng(0)
    envs = task.make([1, 2], cores=1)
    before, endings = envs.reset(), 0
    assert before.first.all()
    while endings < 4:
        now = envs.step(rng.integers(task.spec.num_actions, size=2))
        assert now.observation.shape == (2, task.spec.observation_bytes)
        assert now.observation.dtype == np.uint8
        assert np.array_equal(now.first, before.last)
        assert np.array_equal(now.terminal, now.last & terminal)
        assert not (now.first & (now.last | (now.reward != 0))).any()
        before, endings = now, endings + now.last.sum()
    envs.close()


def test_an_atari_step_is_four_frames_and_the_cap_counts_frames():
    vector = open_task("ALE/Pong-v5", {"max_num_frames_per_episode": 600}).make_vector(1, 1)
    start = vector.reset(seed=0)[1]["episode_frame_number"][0]
    results = [vector.step(np.zeros(1, np.int64)) for _ in range(160)]
    assert results[99][4]["episode_frame_number"][0] - start == 400
    assert 140 <= [result[3][0] for result in results].index(True) <= 151


def test_an_atari_score_is_the_games_own_over_all_lives():
    task, rng = open_task("ALE/SpaceInvaders-v5", {"noop_max": 0}), np.random.default_rng(0)
    envs = task.make([0], cores=1)
    single = gym.make("ALE/SpaceInvaders-v5", repeat_action_probability=0, full_action_space=True)
    now, ours, theirs, ended = envs.reset(), [], [], False
    single.reset(seed=0)
    while not now.last[0]:
        action = rng.integers(18, size=1)
        now = envs.step(action)
        _, reward, ended, _, info = single.step(action[0])
        ours.append(now.reward[0])
        theirs.append(reward)
    assert ours == theirs
    assert max(ours) >= 5
    assert ended
    assert info["lives"] == 0


def test_atari_specs():
    assert open_task("ALE/Skiing-v5", {}).spec.num_actions == 9
    spec = open_task("ALE/MontezumaRevenge-v5", {}).spec
    assert (spec.num_actions, spec.evaluation_epsilon) == (18, 0.01)


def test_deep_sea_pays_only_for_going_right_all_the_way_under_any_seed():
    right = DeepSea(6).right_action
    assert 0 < right.mean() < 1
    for slip in (None, 0, 3, 5):
        env, total = DeepSea(6), 0
        env.reset(seed=slip)
        for row in range(6):
            _, reward, ended, _, _ = env.step(right[row, env.column] ^ (row == slip))
            total += reward
        assert ended
        assert total == pytest.approx(0.99 if slip is None else -0.05 / 6)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        ("grey", [("pixels", (84, 84, 1))]),
        ("channels_last", [("pixels", (84, 84, 4))]),
        ("channels_first", [("pixels", (84, 84, 4))]),
        ("grid", [("grid", (5, 6, 1))]),
        ("multi_discrete", [("categories", (4,))]),
        ("tuple", [("categories", (1,)), ("vector", (3,))]),
    ],
)
def test_the_encoder_follows_from_the_space(space, expected):
    assert [(part.kind, part.shape) for part in PackedEnv(Noise(space)).env_spec.parts] == expected


def test_channels_first_frames_are_transposed_not_reshaped():
    env = Noise("channels_first")
    frame = env.observation_space.sample()
    env.reset = lambda **_: (frame, {})
    assert np.array_equal(PackedEnv(env).reset()[0].reshape(84, 84, 4), frame.transpose(1, 2, 0))


def test_minigrid_is_a_grid_of_categories():
    spec = open_task("MiniGrid-DoorKey-5x5-v0", {}).spec
    assert {part.kind: part.shape for part in spec.parts} == {"categories": (1,), "grid": (7, 7, 3)}
    assert spec.repeats_exactly


def test_a_missing_extra_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(InputError, match=r'pip install "\.\[minigrid\]"'):
        open_task("MiniGrid-DoorKey-8x8-v0", {})


@pytest.mark.parametrize("subprocesses", [False, True])
def test_an_error_in_the_environment_is_named(subprocesses):
    envs = open_task("toy_envs:Faulty-v0", {"fault": "raise", "after": 16}, subprocesses).make([0], cores=1)
    envs.reset()
    for _ in range(16):  # any sooner, and opening the task would have shown it
        envs.step(np.zeros(1, np.int64))
    with pytest.raises(RunError, match="Faulty-v0 failed: ZeroDivisionError: the simulator broke"):
        envs.step(np.zeros(1, np.int64))
    envs.close()


def test_workers_and_the_help_text_load_no_torch():
    code = "import sys, explore57.app.main, explore57.datamodules.envs.task; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_run_inside_a_pool_worker_still_hears_signals(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    before = signal.getsignal(signal.SIGTERM)
    open_task("CartPole-v1", {}, False).make([0], cores=1).close()
    assert signal.signal(signal.SIGTERM, before) == before


def test_an_emulator_that_stands_by_goes_on_as_if_it_had_not():
    task = open_task("ALE/SpaceInvaders-v5", {"repeat_action_probability": 0.25, "max_num_frames_per_episode": 600})
    together, apart = task.make([3, 4], 1), task.make_for_evaluation([3, 4], 1)
    np.testing.assert_equal(apart.reset(), together.reset())
    actions = np.random.default_rng(0).integers(18, size=(200, 2))
    expected = [together.step(action) for action in actions]
    assert any(step.reward.any() for step in expected)
    assert any(step.last.any() for step in expected)
    for env in (0, 1):
        for action, step in zip(actions, expected, strict=True):
            result = apart.step(np.where(np.arange(2) == env, action, STAND_BY))
            np.testing.assert_equal([field[env] for field in result[:-1]], [field[env] for field in step[:-1]])
