"""Optimism about untried actions: what the ensemble learns, and where it reaches."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from explore57.datamodules.steps import Steps
from explore57.modules.curiosity import Rollout, Surprise
from explore57.modules.curiosity.optimistic_byol import MAX_OPTIMISM, Disagreement
from explore57.modules.reward import Reward, RewardSettings

from support import acting_step, tiny

STATES, SIZE = 12, 16


@pytest.mark.parametrize("is_predictable", [True, False])
def test_only_the_untried_actions_of_a_predictable_world_get_optimism(is_predictable):
    embeddings, ensemble = torch.randn(STATES, SIZE, requires_grad=True), Disagreement(SIZE, 2)
    tried, optimizer = torch.arange(STATES) % 2, torch.optim.Adam(ensemble.parameters(), 2e-3)
    action = tried[:, None]
    for _ in range(200):
        reached = torch.arange(STATES).roll(1) if is_predictable else torch.randint(STATES, (STATES,))
        pairs = torch.stack([embeddings, embeddings[reached]], dim=1)
        rollout = Rollout(pairs, None, pairs.detach(), torch.zeros(SIZE), action, action >= 0, None, None, None)
        loss, on_arrival = ensemble.learn(rollout)
        optimism = ensemble(embeddings)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    is_tried = functional.one_hot(tried).bool()
    assert not optimism[is_tried].any()
    assert optimism[~is_tried].mean().item() == pytest.approx(MAX_OPTIMISM * is_predictable, abs=0.2)
    torch.testing.assert_close(on_arrival[:, 0], optimism.amax(-1)[reached])
    assert embeddings.grad is None


def test_optimism_steers_collectors_on_a_first_visit_and_never_an_evaluation():
    agent, _ = tiny("CartPole-v1", agent={"repeat_penalty": 0})
    collector, evaluator = (agent.make_policy(1, with_novelty=True, collector=index) for index in (0, None))
    agent.lifelong.optimism.log_error.data.fill_(-1)  # as if it had never erred
    collector.refresh()
    observation, arm = np.zeros((1, agent.spec.observation_bytes), np.uint8), np.array([agent.num_arms - 1])
    first, again = acting_step(observation, True), acting_step(observation, False)
    assert not evaluator(first, arm)[0].any()
    np.testing.assert_allclose(collector(first, arm)[0], agent.settings.family.max_beta * MAX_OPTIMISM)
    assert not collector(again, arm)[0].any()


def test_the_bonus_is_paid_on_first_visits_whatever_the_trust_and_never_for_an_ending():
    reward = Reward(RewardSettings(intrinsic_scale=0.5), has_episodic=True, embedding_size=1)
    ends = torch.tensor([False, False, True])
    steps = Steps(None, None, torch.zeros(3), torch.tensor([1.0, 0.0, 1.0]), torch.zeros(3).bool(), ends)
    surprise = Surprise(0, torch.zeros(3), trust=0.0, bonus=torch.full((3,), 6.0))
    assert reward(steps, surprise).intrinsic.tolist() == [3, 0, 0]
