import json
from pathlib import Path

import pytest
import torch

from explore57.modules.family import PolicyFamily
from explore57.modules.functional.rescaling import h, h_inverse
from explore57.modules.functional.retrace import off_policy_returns, select
from explore57.modules.targets import Backup, SplitTargets, Transitions

CASES = json.loads(Path(__file__).with_name("retrace_cases.json").read_text())["cases"]


def test_h_has_the_papers_value_and_an_inverse_that_keeps_its_digits():
    assert h(torch.tensor(100.0)).item() == pytest.approx(9.149876)
    values = torch.cat([torch.linspace(-1, 1, 1001), torch.tensor([-1e6, -1e-6, 1e-6, 1e3, 1e6])])
    torch.testing.assert_close(h_inverse(h(values)), values, rtol=2e-6, atol=0)


@pytest.mark.parametrize("case", CASES)
def test_retrace_matches_rlax(case):
    given = {key: torch.tensor(value, dtype=torch.float64)[None] for key, value in case.items() if type(value) is list}
    squash, unsquash = (h, h_inverse) if case["rescale"] else (torch.clone, torch.clone)
    q, policy, action = (
        unsquash(given["q_target"][:, 1:]),
        given["target_policy"][:, 1:],
        given["action"][:, 1:-1].long(),
    )
    result = off_policy_returns(
        baseline_t=select(q[:, :-1], action),
        v_t=(policy * q).sum(-1),
        c_t=case["lambda"] * (select(policy[:, :-1], action) / given["behaviour_prob"][:, 1:-1]).clamp(max=1),
        r_t=given["reward"],
        discount_t=given["discount"],
    )
    torch.testing.assert_close(squash(result), given["expected_target"], rtol=1e-6, atol=1e-6)


def random_world(targets, states, actions):
    """Its transition probabilities, its two rewards, and one sweep of expected targets over a table of values."""
    squash, unsquash = (h, h_inverse) if targets.backup.rescale else (torch.clone, torch.clone)
    moves = (3 * torch.randn(states, actions, states, dtype=torch.float64)).softmax(-1)
    reward = 5 * torch.randn(states, actions, 2, dtype=torch.float64)
    # One window for each (state, action, next state).
    state, action, reached = torch.cartesian_prod(*map(torch.arange, moves.shape))[:, None].unbind(-1)
    never = torch.zeros_like(state, dtype=torch.bool)
    steps = Transitions(action, reward[state, action], terminal=never, valid=~never)

    def iterate(split):
        q = split[torch.cat([state, reached], dim=1)]
        samples = unsquash(targets(q_online=q, q_target=q, steps=steps))
        return squash(torch.einsum("san,sanhj->shja", moves, samples.view(*moves.shape, 2, -1)))

    return moves, reward, iterate


@pytest.mark.parametrize("seed", range(3))
def test_advantage_learning_widens_the_gaps_and_keeps_the_best_values(seed):
    results = []
    for share in (0, 0.75):
        torch.manual_seed(seed)
        family = PolicyFamily(size=3, discounts=[0.7], intrinsic_discount=None)
        targets = SplitTargets(family, Backup(mix="transformed", unbiased=False, advantage_learning=share)).double()
        _, _, iterate = random_world(targets, states=5, actions=3)
        split = torch.randn(5, 2, 3, 3, dtype=torch.float64)
        for _ in range(200):
            split = iterate(split)
        results.append(h_inverse(targets.mixed(split[None])))
    plain, widened = results
    best = plain.amax(-1, keepdim=True)
    torch.testing.assert_close(widened, best - 4 * (best - plain))


def settled_values(targets, returns):
    """The mixed values without and with advantage learning, one step before `returns` [states, 2 actions, heads]."""
    state, action = torch.cartesian_prod(torch.arange(len(returns)), torch.arange(2))[:, None].unbind(-1)
    steps = Transitions(action, returns[state, action], terminal=action >= 0, valid=action >= 0)
    q = plain = h(returns).transpose(1, 2)[:, :, None].expand(-1, -1, len(targets.betas), -1)
    for _ in range(400):  # in small steps, as in training: whole ones along h's tangent overshoot
        both = q[state.expand(-1, 2)]
        target = targets(q_online=both, q_target=both, steps=steps)
        q = q.lerp(target.unflatten(0, (-1, 2))[:, :, 0].permute(0, 2, 3, 1), 0.2)
    return targets.mixed(plain[None])[0], targets.mixed(q[None])[0]


@pytest.mark.parametrize("seed", range(3))
def test_under_h_itself_advantage_learning_only_widens_the_gaps(seed):
    targets = SplitTargets(PolicyFamily(), Backup(unbiased=False)).double()
    torch.manual_seed(seed)
    returns = 150 * torch.rand(40, 2, 2, dtype=torch.float64) ** 3
    returns[0] = torch.tensor([[3, 100], [0, 120]])
    plain, widened = settled_values(targets, returns)
    best = plain.amax(-1, keepdim=True)
    assert targets.backup.advantage_learning > 0
    torch.testing.assert_close(widened, best - (best - plain) / (1 - targets.backup.advantage_learning))


@pytest.mark.parametrize("seed", range(3))
def test_under_the_tangent_that_holds_for_arm_0_and_wherever_the_actions_are_not_nearly_tied(seed):
    torch.manual_seed(seed)
    returns = torch.tensor([150, 1.5]) * torch.rand(200, 2, 2, dtype=torch.float64) ** 3  # as large as they get
    plain, widened = settled_values(SplitTargets(PolicyFamily(), Backup(advantage_learning=0.7)).double(), returns)
    best = plain.amax(-1, keepdim=True)
    is_clear = (plain.amin(-1) < 0.9 * best[..., 0]) | (torch.arange(plain.shape[1]) == 0)
    torch.testing.assert_close(widened[is_clear], (best - (best - plain) / 0.3)[is_clear])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("transformed", [False, True])
def test_split_value_iteration_is_value_iteration_on_the_mixed_reward(seed, transformed):
    """Agent57, appendix B, through the targets that training uses."""
    torch.manual_seed(seed)
    states, actions, arms = 6, 3, 4
    family = PolicyFamily(size=arms, max_beta=0.7, discounts=[0.9, 0.6], intrinsic_discount=None)
    mix = "transformed" if transformed else "identity"
    backup = Backup(rescale=transformed, unbiased=False, mix=mix, advantage_learning=0)
    targets = SplitTargets(family, backup).double()
    squash, unsquash = (h, h_inverse) if transformed else (torch.clone, torch.clone)
    moves, reward, iterate = random_world(targets, states, actions)
    mixed_reward = reward[..., 0] + targets.betas[:, None, None] * reward[..., 1]  # [arms, states, actions]
    gamma = targets.gammas[0, :, None, None]

    split = torch.randn(states, 2, arms, actions, dtype=torch.float64)
    plain = unsquash(targets.mixed(split[None]))[0].transpose(0, 1)
    for _ in range(250):
        split = iterate(split)
        plain = mixed_reward + gamma * torch.einsum("san,jn->jsa", moves, plain.amax(-1))
        torch.testing.assert_close(targets.mixed(split[None])[0].transpose(0, 1), squash(plain))

    every_policy = torch.cartesian_prod(*[torch.arange(actions)] * states)
    chain = moves[torch.arange(states), every_policy]
    for arm in range(arms):
        income = mixed_reward[arm, torch.arange(states), every_policy]
        optimum = torch.linalg.solve(torch.eye(states) - gamma[arm] * chain, income).amax(0)
        torch.testing.assert_close(unsquash(targets.mixed(split[None]))[0, :, arm].amax(-1), optimum)


@pytest.mark.parametrize("mix", ["identity", "transformed"])
@pytest.mark.parametrize(("unbiased", "best", "value"), [(True, 1, 50), (False, 0, 40)])
def test_a_gamble_is_worth_its_mean_only_under_the_tangent(mix, unbiased, best, value):
    """Action 0 pays 40, and action 1 pays 0 or 100. A squared loss learns the mean of the targets."""
    targets = SplitTargets(PolicyFamily(size=1), Backup(mix=mix, unbiased=unbiased))
    action, reward = torch.tensor([[0], [0], [1], [1]]), torch.tensor([[[40.0, 0]], [[40, 0]], [[0, 0]], [[100, 0]]])
    steps, q = Transitions(action, reward, terminal=action >= 0, valid=action >= 0), torch.zeros(2, 1, 2)
    for _ in range(100):
        both = q.expand(4, 2, *q.shape)
        q = targets(q_online=both, q_target=both, steps=steps).view(2, 2, 2, 1).mean(1).movedim(0, -1)
    assert q[0, 0].argmax() == best
    assert h_inverse(q[0].max()).item() == pytest.approx(value, rel=1e-4)


def random_problem(batch=3, length=7, arms=2, actions=3):
    valid = torch.rand(batch, length) > 0.2
    steps = Transitions(
        action=torch.randint(actions, (batch, length)),
        reward=torch.randn(batch, length, 2),
        terminal=~valid.roll(-1, 1) & (torch.rand(batch, length) < 0.5),
        valid=valid,
    )
    online, target = torch.randn(2, batch, length + 1, 2, arms, actions)
    return {"q_online": online, "q_target": target, "steps": steps}


@pytest.mark.parametrize("trace", ["retrace", "soft_watkins", "peng"])
@pytest.mark.parametrize("seed", range(3))
def test_targets_match_a_slow_loop_across_episode_ends(trace, seed):
    torch.manual_seed(seed)
    family = PolicyFamily(size=2, discounts=[0.95, 0.9], intrinsic_discount=0.5)
    backup = Backup(unbiased=False, trace=trace, trace_decay=0.7, trace_tolerance=0.01, advantage_learning=0.6)
    targets = SplitTargets(family, backup)
    problem = random_problem()
    problem["q_online"] = 10 + problem["q_online"] / 10  # gaps of about the soft tolerance
    online, target, steps = problem.values()

    def slow(b, t, head, arm):
        mixed = online[b, t + 1, 0, arm] + family.betas()[arm] * online[b, t + 1, 1, arm]
        q = h_inverse(target[b, t + 1, head, arm])
        future = q[mixed.argmax()]
        if t + 1 < steps.valid.shape[1] and steps.valid[b, t + 1]:
            taken = steps.action[b, t + 1]
            if {"retrace": taken == mixed.argmax(), "soft_watkins": mixed[taken] >= 0.99 * mixed.max()}.get(trace, 1):
                future = future + 0.7 * (slow(b, t + 1, head, arm) - (q[taken] if trace == "retrace" else future))
        return steps.reward[b, t, head] + (0 if steps.terminal[b, t] else family.gammas()[head, arm] * future)

    def gap(b, t, head, arm):
        q, mixed = target[b, t, head, arm], target[b, t, 0, arm] + family.betas()[arm] * target[b, t, 1, arm]
        return q[mixed.argmax()] - q[steps.action[b, t]]

    result = targets(**problem)
    for index in torch.ones_like(result).nonzero().tolist():
        assert result[tuple(index)].item() == pytest.approx((h(slow(*index)) - 0.6 * gap(*index)).item(), abs=1e-5)


def test_a_reward_reaches_only_its_own_environment_and_its_own_head():
    targets, problem = SplitTargets(PolicyFamily(size=2), Backup()), random_problem()
    before = targets(**problem)
    for head in (0, 1):
        reward = problem["steps"].reward.clone()
        reward[1, :, head] += 3
        changed = targets(**problem | {"steps": problem["steps"]._replace(reward=reward)}) != before
        assert changed[1, :, head].all()
        assert changed.sum() == changed[1, :, head].numel()


def test_the_published_family():
    family = PolicyFamily(32, 0.3, "sigmoid", [0.9999, 0.997, 0.99], intrinsic_discount=None)
    betas, (gammas, intrinsic) = family.betas(), family.gammas()
    assert betas[[0, 15, 31]].tolist() == pytest.approx([0, 0.15, 0.3])
    assert gammas[[0, 3, 7, 8, 31]].tolist() == pytest.approx([0.9999, 0.99845, 0.997, 0.997, 0.99])
    assert (betas.diff() >= 0).all()
    assert (gammas.diff() <= 1e-7).all()
    assert torch.equal(gammas, intrinsic)
