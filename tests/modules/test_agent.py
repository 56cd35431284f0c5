"""The agent's wiring, mostly through whole (tiny) runs."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback
from lightning_utilities import apply_to_collection

from explore57.datamodules.steps import Steps, between
from explore57.modules.curiosity import E3B, ByolExplore, Hindsight, Icm, Rnd, Snd, Spr
from explore57.modules.family import PolicyFamily
from explore57.modules.functional.rescaling import h_inverse
from explore57.modules.loss import unroll
from explore57.modules.td_scale import RATE, TYPICAL_LOSS

from support import TINY_NETWORK, acting_step, changed, fit, random_batch, sampled, set_statistics, tiny, wake_heads
from toy_envs import SPACES

AGENT57_NETWORK = replace(TINY_NETWORK, separate=True, reads_rewards=True)
METHODS = {
    "default": {},
    "lifelong_only": {"episodic": "none", "lifelong": lambda dimensions: ByolExplore(dimensions, horizon=4)},
    "episodic_only": {"lifelong": None},
    "no_bonus": {"lifelong": None, "episodic": "none", "inverse_dynamics_weight": 0, "overlap_weight": 0},
    "prior_with_adam": {"family": PolicyFamily(prior_scale=1), "optimizer": "adam"},
    "e3b": {"episodic": E3B},
    "separate": {"network": AGENT57_NETWORK},
    **{method.__name__: {"lifelong": method} for method in (Hindsight, Icm, Rnd, Snd, Spr)},
}


class Recorder(Callback):
    """Keeps each batch, and the transitions that its targets were made from."""

    def __init__(self, agent):
        self.batches, self.transitions = [], []
        agent.targets.register_forward_pre_hook(
            lambda _, __, kw: self.transitions.append(kw["steps"]), with_kwargs=True
        )

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.batches.append(batch)


@pytest.fixture
def pixel_agent():
    agent, _ = tiny("toy_envs:Noise-v0", {"space": "grey"})
    wake_heads(agent)
    set_statistics(agent.reward, 2, 3, 5)
    return agent, random_batch(agent.spec, agent.state_size)


@pytest.mark.parametrize(("truncates", "low", "high"), [(True, 9.5, 10.5), (False, 2.0, 4.5)])
def test_values_bootstrap_through_a_time_limit_but_not_through_an_ending(truncates, low, high):
    settings = {"family": PolicyFamily(size=2, discounts=[0.9]), "learning_rate": 5e-3, "boost_rewards_to": None}
    env_kwargs = {"length": 5, "hidden": True, "truncates": truncates}
    agent, data = tiny("toy_envs:Counter-v0", env_kwargs, agent=settings, steps=2000, replay_ratio=4)
    fit(agent, data)
    zero = torch.zeros(1, 1, dtype=torch.long)
    start = Steps(zero.byte()[None], zero, zero, zero, ~zero.bool(), zero.bool())
    q = agent.q_network.values(*agent.q_network.observe(start, torch.zeros(1, agent.state_size)))
    assert low < h_inverse(q[0, 0, 0]).mean() < high


def test_nothing_is_learned_or_paid_across_an_episodes_end():
    agent, data = tiny("toy_envs:Counter-v0", steps=400, burn_in=0)
    recorder = Recorder(agent)
    fit(agent, data, [recorder])
    seen = set()
    for batch, steps in zip(recorder.batches, recorder.transitions, strict=True):
        count = batch.steps.observation[..., 0]
        seen |= set(map(tuple, torch.stack([count[:, :-1], count[:, 1:]], -1)[steps.valid].tolist()))
        assert torch.equal(steps.terminal, count[:, 1:] == 3)
        assert torch.equal(steps.reward[..., 1] > 0, steps.valid & ~steps.terminal)
    assert seen == {(0, 1), (1, 2), (2, 3)}


def test_what_is_stored_on_a_first_step_changes_nothing(pixel_agent):
    agent, batch = pixel_agent
    junk = {
        name: torch.where(batch.steps.first, 1, getattr(batch.steps, name)) for name in ("action", "reward", "novelty")
    }
    batch.steps.reward[0, 1] = 9  # the largest either way
    junk["reward"][0, 1] = 9
    torch.testing.assert_close(agent(changed(batch, **junk), 2), agent(batch, 2))


def test_the_order_of_environments_changes_no_statistic(pixel_agent):
    agent, batch = pixel_agent
    order = torch.tensor([2, 0, 1])
    before, after = agent(batch, 2), agent(apply_to_collection(batch, torch.Tensor, lambda field: field[order]), 2)
    torch.testing.assert_close(after, before._replace(td_errors=before.td_errors[order]), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("field", "moved", "still"), [("novelty", "intrinsic", "extrinsic"), ("reward", "extrinsic", "intrinsic")]
)
def test_each_head_learns_from_its_own_reward(pixel_agent, field, moved, still):
    agent, batch = pixel_agent

    def gradients(batch):
        heads = {name: getattr(agent.q_network, f"{name}_head").output.weight for name in (moved, still)}
        return torch.autograd.grad(agent(batch, 2).loss, list(heads.values()))

    before, after = gradients(batch), gradients(changed(batch, **{field: getattr(batch.steps, field) + 1}))
    assert not torch.allclose(before[0], after[0])
    assert torch.equal(before[1], after[1])


def test_separate_networks_share_no_weight_and_each_reads_both_rewards():
    agent, _ = tiny("toy_envs:Noise-v0", {"space": "grey"}, agent={"network": AGENT57_NETWORK})
    wake_heads(agent)
    batch = random_batch(agent.spec, agent.state_size)
    rewards, weights = (
        [batch.steps.reward.requires_grad_(), batch.steps.novelty.requires_grad_()],
        [*agent.q_network.parameters()],
    )
    _, q, _ = unroll(agent, batch.steps, batch.state)
    reached = [
        [
            each is not None and bool(each.any())
            for each in torch.autograd.grad(
                head.square().sum(), rewards + weights, retain_graph=True, allow_unused=True
            )
        ]
        for head in q.unbind(2)
    ]
    assert [a + b for a, b in zip(*reached, strict=True)] == [2, 2, *[1] * len(weights)]


def test_burn_in_sets_the_state_but_is_not_trained_on(pixel_agent):
    agent, batch = pixel_agent
    batch = changed(batch, first=torch.zeros_like(batch.steps.first))
    rewarded = batch.steps.reward.clone()
    rewarded[:, :4] += 5
    assert agent(changed(batch, reward=rewarded), 3).loss == agent(batch, 3).loss
    assert agent(batch._replace(state=-batch.state), 3).loss != agent(batch, 3).loss


def test_bf16_stays_close_to_float32(pixel_agent):
    agent, batch = pixel_agent

    def loss_and_gradient(mixed):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = agent(batch, 2).loss
        gradients = torch.autograd.grad(loss, [weight for weight in agent.parameters() if weight.requires_grad])
        return loss, torch.cat([each.flatten() for each in gradients])

    (loss, gradient), (plain_loss, plain_gradient) = loss_and_gradient(True), loss_and_gradient(False)
    assert loss.dtype == torch.float32
    assert loss.item() == pytest.approx(plain_loss.item(), rel=0.02)
    assert torch.cosine_similarity(gradient, plain_gradient, dim=0) > 0.98


@pytest.mark.parametrize("method", METHODS)
def test_every_trainable_part_changes_and_no_frozen_one(method):
    agent, data = tiny("CartPole-v1", agent=METHODS[method])
    before = copy.deepcopy(agent.state_dict())
    fit(agent, data, max_steps=20)
    for name, weight in agent.named_parameters():
        follows_online = name.startswith("target_network")
        has_nothing_to_learn = method == "no_bonus" and "intrinsic_head" in name
        should_change = (weight.requires_grad or follows_online) and not has_nothing_to_learn
        assert torch.equal(weight, before[name]) != should_change, name
    assert not any(weight.requires_grad for weight in agent.target_network.parameters())


def test_the_target_follows_at_its_rate():
    agent, data = tiny("CartPole-v1", agent={"target_rate": 0.25})
    start = copy.deepcopy(agent.q_network)
    fit(agent, data, max_steps=1)
    networks = (start, agent.q_network, agent.target_network)
    for old, online, target in zip(*(network.parameters() for network in networks), strict=True):
        torch.testing.assert_close(target, 0.75 * old + 0.25 * online)


@pytest.mark.parametrize("updates", [2, 3, 4])
def test_a_periodic_target_is_a_copy_only_just_after_its_period(updates):
    agent, data = tiny("CartPole-v1", agent={"target_rate": 1, "target_period": 3})
    start = copy.deepcopy(agent.q_network)
    fit(agent, data, max_steps=updates)
    old, online, target = (each.recurrence.weight for each in (start, agent.q_network, agent.target_network))
    assert (torch.equal(target, old), torch.equal(target, online)) == (updates < 3, updates == 3)


@pytest.mark.parametrize("episodic", ["first_visit", "nearest_neighbours"])
def test_a_revisit_earns_less_until_the_episode_ends(episodic):
    agent, data = tiny("toy_envs:Ring-v0", agent={"episodic": episodic}, num_envs=1, steps=200, warmup=1000)
    fit(agent, data)
    novelty = data.rounds.replay.chunks_from(0).steps["novelty"].ravel()
    first_lap, second_lap, next_episode = novelty[1:40], novelty[41:80], novelty[82:121]
    assert (second_lap < first_lap / 5).all()
    assert (second_lap < next_episode / 5).all()


def test_a_rare_sight_earns_more_than_a_common_one_even_after_a_restart(tmp_path):
    def play(plain_episodes, steps, ckpt_path=None):
        settings = {"agent": {"episodic": "rare_pixels"}, "num_envs": 1, "steps": steps, "warmup": 1000}
        agent, data = tiny("toy_envs:Screen-v0", {"plain_episodes": plain_episodes}, **settings)
        fit(agent, data, ckpt_path=ckpt_path).save_checkpoint(tmp_path / f"{steps}.ckpt")
        return data.rounds.replay.chunks_from(0).steps["novelty"].reshape(-1, 17)

    episodes = play(19, 340)
    common, rare, second_lap = episodes[-2, 2:8], episodes[-1, 2:8], episodes[:, 8:]
    assert common == pytest.approx(np.log1p(0.01))
    assert rare == pytest.approx(np.log1p(0.2))
    assert not second_lap.any()
    assert play(0, 408, tmp_path / "340.ckpt")[0, 2:8] == pytest.approx(np.log1p(0.21 / 2))


@pytest.mark.parametrize("network", [TINY_NETWORK, AGENT57_NETWORK])
def test_the_stored_state_is_the_one_that_the_learner_would_reach(network):
    agent, data = tiny("CartPole-v1", agent={"network": network}, num_envs=1, steps=200, warmup=1000)
    fit(agent, data)
    batch = sampled(data)
    period = data.settings.period
    reached = agent.q_network.state_after(between(batch.steps, 0, period), batch.state)
    stored = data.rounds.replay.chunks_from(0).state[batch.key // period + 1]
    np.testing.assert_allclose(reached.detach(), stored, atol=2e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_unit_of_reward_changes_nothing(sign):
    weights = []
    for reward in (1, 2**13, 2**-13):  # a power of two divides without rounding
        agent, data = tiny("toy_envs:Counter-v0", {"reward": sign * reward}, agent={"family": PolicyFamily(size=1)})
        fit(agent, data, max_steps=10)
        weights.append(agent.q_network.state_dict())
    for other in weights[1:]:
        torch.testing.assert_close(other, weights[0], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("reward", "settings", "learned_from"),
    [
        (0.001, {}, 12.5),
        (300, {}, 12.5),
        (-300, {}, -1.25),
        (0.5, {"scale_rewards": False}, 12.5),
        (300, {"scale_rewards": False}, 300),
        (0.5, {"boost_rewards_to": None}, 0.5),
        (0, {}, 0),
    ],
)
def test_rewards_are_scaled_by_the_best_sequence_of_8_for_the_learner_alone(reward, settings, learned_from):
    agent, data = tiny("toy_envs:Counter-v0", {"reward": reward, "length": 12}, agent=settings, batch_size=16)
    recorder = Recorder(agent)
    fit(agent, data, [recorder], max_steps=2)
    steps = recorder.transitions[-1]
    torch.testing.assert_close(steps.reward[..., 0], learned_from * steps.valid.float())
    assert [score for _, score in data.bandit.history] == pytest.approx([12 * reward] * len(data.bandit.history))


def test_both_heads_learn_equally_hard_once_their_errors_are_known(pixel_agent):
    agent, batch = pixel_agent
    update = agent(batch, 2)
    for _ in range(400):
        agent.td_scale.update(update.td_mean_square)
    extrinsic, intrinsic = update.td_mean_square.mean(-1)
    assert extrinsic > 3 * intrinsic
    losses = agent(batch, 2).diagnostics
    assert [losses["loss/extrinsic"], losses["loss/intrinsic"]] == pytest.approx([TYPICAL_LOSS] * 2, rel=0.01)


def test_training_tracks_the_size_of_each_heads_errors():
    class Tracker(Callback):
        expected = 0

        def on_train_batch_end(self, trainer, agent, outputs, *_):
            self.expected += RATE * (outputs["update"].td_mean_square - self.expected)

    agent, data = tiny("CartPole-v1")
    fit(agent, data, [tracker := Tracker()], max_steps=5)
    assert agent.td_scale.mean_square.all()
    torch.testing.assert_close(agent.td_scale.mean_square, tracker.expected)


@pytest.mark.parametrize(
    ("settings", "arm", "clock", "moves_on"),
    [
        ({}, 5, 0, True),
        ({}, 0, 0, False),
        ({}, 5, 1e-4, True),
        ({"episodic": "none", "lifelong": None}, 5, 0, True),
        ({"exact_repeats": True}, 5, 0, True),
        ({"exact_repeats": True}, 5, 1e-4, False),
        ({"repeat_penalty": 0}, 5, 0, False),
    ],
)
def test_a_curious_arm_tries_every_action_where_nothing_much_changes(settings, arm, clock, moves_on):
    agent, _ = tiny("CartPole-v1", agent=settings)
    agent.q_network.extrinsic_head.output.bias.data.view(6, 3)[:, 1] = 0.7  # it prefers action 0
    policy, action, taken = agent.make_policy(1, with_novelty=False), np.zeros(1, int), []
    for step in range(4):
        observation = np.array([[0.1, 0.2, 0.1, step * clock]], np.float32).view(np.uint8)
        action = policy(acting_step(observation, step == 0, action), np.array([arm]))[0].argmax(axis=1)
        taken += action.tolist()
    assert taken == ([0, 0, 1, 0] if moves_on else [0] * 4)


def test_acting_and_learning_see_one_prior_and_only_in_the_intrinsic_values():
    agent, data = tiny("CartPole-v1", agent={"family": PolicyFamily(prior_scale=2)}, steps=60, burn_in=0)
    fit(agent, data)  # shorter than the warm-up, so the heads still say 0
    batch, seen = sampled(data), {}
    agent.targets.register_forward_pre_hook(lambda _, __, given: seen.update(given), with_kwargs=True)
    agent(batch, 0)
    assert torch.equal(seen["q_online"], seen["q_target"])
    assert not seen["q_online"][:, :, 0].any()
    assert seen["q_online"][:, :, 1].std().item() == pytest.approx(2, rel=0.02)
    arms = np.arange(4)
    policy = agent.make_policy(4, with_novelty=False)
    values, _ = policy(acting_step(batch.steps.observation[:, 0].numpy(), True), arms)
    np.testing.assert_allclose(values, agent.targets.mixed(seen["q_online"])[arms, 0, arms], atol=1e-5)


@pytest.mark.parametrize("space", [name for name in SPACES if name != "text"])
def test_every_kind_of_observation_trains(space):
    agent, data = tiny("toy_envs:Noise-v0", {"space": space}, num_envs=2, warmup=0, batch_size=2)
    before = copy.deepcopy(agent.q_network.encoder)
    assert fit(agent, data, max_steps=3).global_step == 3
    for old, new in zip(before.parameters(), agent.q_network.encoder.parameters(), strict=True):
        assert new.isfinite().all()
        assert not torch.equal(old, new)
