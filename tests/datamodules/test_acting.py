import gymnasium as gym
import numpy as np
import pytest

from explore57.callbacks.base import StreamCallback
from explore57.datamodules.actor import Actor
from explore57.datamodules.bandit import Bandit
from explore57.datamodules.dithering import EpsilonGreedy, epsilon_ladder
from explore57.datamodules.envs.observations import PackedEnv
from explore57.datamodules.envs.vector import Environments
from explore57.datamodules.evaluation import play_episodes
from explore57.datamodules.layout import Layout, choose_layout
from explore57.datamodules.protocols import Appraisal

from support import fit, tiny
from toy_envs import Counter


def test_the_ladder_is_r2d2s():
    np.testing.assert_allclose(epsilon_ladder(8, 0.4, 0.4**9), 0.4 ** (1 + 8 * np.arange(8) / 7))


def test_actions_come_with_their_true_probability():
    values = np.tile([1.0, 3.0, 3.0, 0.0], (40_000, 1))
    action, prob = EpsilonGreedy(np.full(40_000, 0.2))(values, np.ones(40_000, bool), np.random.default_rng(0))
    expected = np.array([0.05, 0.45, 0.45, 0.05])
    np.testing.assert_allclose(np.bincount(action) / 40_000, expected, atol=0.01)
    np.testing.assert_allclose(prob, expected[action])


def test_a_random_action_is_held_for_a_while_but_not_into_the_next_episode():
    rng, dither = np.random.default_rng(0), EpsilonGreedy(np.ones(20_000), max_repeat=5)
    values, first = np.zeros((20_000, 200)), np.zeros(20_000, bool)
    before, after = dither(values, ~first, rng)[0], dither(values, first, rng)[0]
    assert (before == after).mean() == pytest.approx(1 - 6 / np.pi**2, abs=0.02)
    assert (after == dither(values, ~first, rng)[0]).mean() < 0.01


def test_the_bandit_tries_every_arm_then_follows_its_window():
    rng, bandit = np.random.default_rng(0), Bandit(3, window=6, epsilon=0.0)
    for _ in range(3):
        arm = bandit.choose(rng)
        bandit.record([(arm, float(arm == 1))])
    assert sorted(arm for arm, _ in bandit.history) == [0, 1, 2]
    assert bandit.choose(rng) == bandit.best_arm == 1
    bandit.record([(2, 0.0), (0, 0.0), (0, 0.0), (1, 0.2), (1, 0.2), (1, 0.2)])
    assert (bandit.choose(rng), bandit.best_arm) == (2, 1)  # 0 + sqrt(1/1) beats 0.2 + sqrt(1/3)
    bandit.record([(0, 9.0)])
    assert (bandit.choose(rng), bandit.best_arm) == (2, 0)  # 2 has left the window
    bandit.epsilon = 1.0
    bandit.record([(2, 0.0)])
    assert {bandit.choose(rng) for _ in range(50)} == {0, 1, 2}


def indifferent_actor(counters, choose_arm):
    def policy(observation, action, reward, first, arm):
        policy.arms.append(arm.copy())
        return Appraisal(np.zeros((len(arm), 2)), np.zeros(len(arm)))

    policy.arms = []
    for counter in counters:
        counter.observation_space = gym.spaces.Discrete(100)
    vector = gym.vector.SyncVectorEnv([lambda counter=counter: PackedEnv(counter) for counter in counters])
    return Actor(
        Environments("counters", vector, 0),
        policy,
        EpsilonGreedy(np.zeros(len(counters))),
        choose_arm,
        np.random.default_rng(0),
    )


def test_evaluation_plays_exactly_what_was_asked_without_favouring_short_episodes():
    actor = indifferent_actor([Counter(2, reward=0.0), Counter(50, reward=1 / 50)], lambda _: 0)
    scores = [episode.score for ended in play_episodes(actor, 10) for episode in ended]
    assert len(scores) == 10
    assert np.mean(scores) == pytest.approx(0.5)


def test_an_arm_lasts_for_one_episode():
    arms = iter(range(9))
    actor = indifferent_actor([Counter(2)], lambda _: next(arms))
    assert [episode.arm for ended in play_episodes(actor, 3) for episode in ended] == [0, 1, 2]
    assert np.concatenate(actor.policy.arms).tolist() == [0, 0, 0, 1, 1, 1, 2, 2]


class Timeline(StreamCallback):
    def __init__(self):
        self.update_steps = []

    def on_update_end(self, trainer, batch, update):
        self.update_steps.append(trainer.datamodule.env_steps)


@pytest.mark.parametrize("ratio", [0.5, 3])
def test_the_stream_keeps_its_budget_warm_up_and_replay_ratio(ratio):
    agent, data = tiny("CartPole-v1", steps=1000, warmup=160, replay_ratio=ratio)
    timeline = Timeline()
    fit(agent, data, [timeline])
    assert data.env_steps == data.replay.num_steps == 1000
    assert timeline.update_steps[0] == 160
    assert len(timeline.update_steps) == 1 + int((1000 - 160) * ratio / (4 * 8))


def test_updates_set_the_priorities():
    agent, data = tiny("CartPole-v1", steps=400)
    fit(agent, data)
    assert len(set(data.replay.priorities()[1])) > 20


def test_overlapping_collection_with_learning_changes_no_result():
    class Overlap(StreamCallback):
        def on_train_start(self, trainer, pl_module):
            trainer.datamodule.stream.overlap = True

    results = []
    for callbacks in ([], [Overlap()]):
        agent, data = tiny("CartPole-v1", steps=600)
        fit(agent, data, callbacks)
        results.append(agent.state_dict())
    assert all((results[0][name] == results[1][name]).all() for name in results[0])


@pytest.mark.parametrize(
    ("steps", "cores", "expected"),
    [(100_000, 2, 32), (2_000_000, 2, 74), (50_000_000, 1, 128), (50_000_000, 2, 256), (100_000, 32, 256)],
)
def test_a_longer_budget_gets_more_emulators(steps, cores, expected):
    assert choose_layout(None, steps=steps, is_emulator=True, is_on_gpu=False, cores=cores).num_envs == expected
    assert choose_layout(5, steps=steps, is_emulator=True, is_on_gpu=False, cores=cores).num_envs == 5


def test_several_collectors_fill_one_replay_reproducibly(monkeypatch):
    monkeypatch.setattr("explore57.datamodules.module.choose_layout", lambda *_, **__: Layout(5, 3, threads=1))
    runs = []
    for _ in range(2):
        agent, data = tiny("CartPole-v1", steps=400)
        fit(agent, data)
        runs.append(data.replay.chunks_from(0))
    assert runs[0].lane.tolist() == [0, 1, 2, 3, 4] * 20
    assert len(set(runs[0].observations)) == 100
    assert all(np.array_equal(*columns) for columns in zip(*runs, strict=True))
