from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest
from lightning.pytorch import Callback

from explore57.datamodules.bandit import ArmChooser, Bandit
from explore57.datamodules.dithering import EpsilonGreedy
from explore57.datamodules.envs.packed import PackedEnv
from explore57.datamodules.envs.scoring import SuccessRule
from explore57.datamodules.envs.vector import Environments
from explore57.datamodules.memory import Footprint
from explore57.datamodules.plan import Plan
from explore57.datamodules.ranks import Ranks
from explore57.datamodules.rollout import Actor, play_episodes
from explore57.datamodules.settings import DataSettings
from explore57.datamodules.spec import EnvSpec

from support import fit, tiny
from toy_envs import Counter


def test_the_ladder_is_r2d2s():
    agent, data = tiny("CartPole-v1", steps=8, num_envs=8, max_epsilon=0.4, min_epsilon=0.4**9)
    fit(agent, data)
    np.testing.assert_allclose(data.rounds.collectors[0].actor.dither.epsilon, 0.4 ** (1 + 8 * np.arange(8) / 7))


def test_actions_are_epsilon_greedy_with_ties_shared():
    values = np.tile([1.0, 3.0, 3.0, 0.0], (40_000, 1))
    action = EpsilonGreedy(np.full(40_000, 0.2))(values, np.ones(40_000, bool), np.random.default_rng(0))
    expected = np.array([0.05, 0.45, 0.45, 0.05])
    np.testing.assert_allclose(np.bincount(action) / 40_000, expected, atol=0.01)


def test_a_random_action_is_held_for_a_while_but_not_into_the_next_episode():
    rng, dither = np.random.default_rng(0), EpsilonGreedy(np.ones(20_000), max_repeat=5)
    values, first = np.zeros((20_000, 200)), np.zeros(20_000, bool)
    before, after = dither(values, ~first, rng), dither(values, first, rng)
    assert (before == after).mean() == pytest.approx(1 - 6 / np.pi**2, abs=0.02)
    assert (after == dither(values, ~first, rng)).mean() < 0.01


def indifferent_actor(counters, choose_arm):
    def policy(step, arm):
        policy.arms.append(arm.copy())
        return np.zeros((len(arm), 2)), np.zeros(len(arm))

    policy.arms = []
    for counter in counters:
        counter.observation_space = gym.spaces.Discrete(100)
    vector = gym.vector.SyncVectorEnv([lambda counter=counter: PackedEnv(counter) for counter in counters])
    return Actor(
        Environments("counters", vector, 0, SuccessRule()),
        policy,
        EpsilonGreedy(np.zeros(len(counters))),
        choose_arm,
        np.random.default_rng(0),
    )


def test_evaluation_plays_exactly_what_was_asked_without_favouring_short_episodes():
    actor = indifferent_actor([Counter(2, reward=0.0), Counter(50, reward=1 / 50)], lambda first, _: first * 0)
    scores = [episode.score for ended in play_episodes(actor, 10) for episode in ended]
    assert len(scores) == 10
    assert np.mean(scores) == pytest.approx(0.5)


def test_an_environment_that_owes_no_episode_stands_by():
    counters = [Counter(2), Counter(50)]
    for counter in counters:
        counter.step = Mock(wraps=counter.step)
    list(play_episodes(indifferent_actor(counters, lambda first, _: first * 0), 3))
    assert [counter.step.call_count for counter in counters] == [2 * 2, 50]


def test_an_arm_lasts_for_one_episode():
    actor = indifferent_actor([Counter(2)], ArmChooser(Bandit(50, 160, 0.5), 1))
    arms = [episode.arm for ended in play_episodes(actor, 3) for episode in ended]
    assert len(set(arms)) == 3
    assert np.concatenate(actor.policy.arms).tolist() == np.repeat(arms, 3)[:-1].tolist()


class Timeline(Callback):
    def __init__(self):
        self.update_steps = []

    def on_train_batch_end(self, trainer, *_):
        self.update_steps.append(trainer.datamodule.env_steps)


@pytest.mark.parametrize("ratio", [0.5, 3])
def test_the_stream_keeps_its_budget_warm_up_and_replay_ratio(ratio):
    agent, data = tiny("CartPole-v1", steps=1000, warmup=160, replay_ratio=ratio)
    timeline = Timeline()
    fit(agent, data, [timeline])
    assert data.env_steps == data.rounds.replay.num_steps == 1000
    assert timeline.update_steps[0] == 160
    assert len(timeline.update_steps) == 1 + int((1000 - 160) * ratio / (4 * 8))


def test_updates_set_the_priorities():
    agent, data = tiny("CartPole-v1", steps=400)
    fit(agent, data)
    assert len(set(data.rounds.replay.priorities()[1])) > 20


def test_overlapping_collection_with_learning_changes_no_result():
    class Overlap(Callback):
        def on_train_start(self, trainer, pl_module):
            trainer.datamodule.rounds.overlaps = True

    results = []
    for callbacks in ([], [Overlap()]):
        agent, data = tiny("CartPole-v1", steps=600)
        fit(agent, data, callbacks)
        results.append(agent.state_dict())
    assert all((results[0][name] == results[1][name]).all() for name in results[0])


@pytest.mark.parametrize(("steps", "expected"), [(100_000, 32), (2_000_000, 74), (50_000_000, 256)])
@pytest.mark.parametrize("cores", [1, 96, 128])
def test_a_longer_budget_gets_more_emulators_whatever_the_cores(monkeypatch, steps, cores, expected):
    monkeypatch.setattr(Ranks, "cores", cores)
    for given, planned in ((None, expected), (5, 5)):
        assert (
            Plan(DataSettings(steps=steps, num_envs=given), Ranks(), EnvSpec((), 2), Footprint(8), True).num_envs
            == planned
        )


def test_a_resumed_run_keeps_the_number_of_environments_that_it_had():
    agent, data = tiny("CartPole-v1", steps=40, num_envs=5)
    fit(agent, data).save_checkpoint("five.ckpt")
    agent, data = tiny("CartPole-v1", steps=80, num_envs=None)
    fit(agent, data, ckpt_path="five.ckpt")
    assert data.rounds.collectors[0].actor.envs.count == 5


def test_several_collectors_fill_one_replay_reproducibly(monkeypatch):
    monkeypatch.setattr(Plan, "collectors", property(lambda _: 3, lambda *_: None), raising=False)
    runs = []
    for _ in range(2):
        agent, data = tiny("CartPole-v1", steps=400, num_envs=5)
        fit(agent, data)
        runs.append(data.rounds.replay.chunks_from(0))
    assert runs[0].lane.tolist() == [0, 1, 2, 3, 4] * 20
    assert len(set(runs[0].observations)) == 100
    assert all(np.array_equal(*columns) for columns in zip(*runs, strict=True))
