import numpy as np
import pytest

from explore57.datamodules.bandit import ArmChooser, Bandit


def next_arm(bandit):
    return ArmChooser(bandit, 1)(np.ones(1, bool), np.random.default_rng(len(bandit.history)))[0]


def test_the_bandit_tries_every_arm_then_follows_its_window():
    bandit = Bandit(3, window=6, epsilon=0.0)
    for _ in range(3):
        arm = next_arm(bandit)
        bandit.record([(arm, float(arm == 1))])
    assert sorted(arm for arm, _ in bandit.history) == [0, 1, 2]
    assert next_arm(bandit) == bandit.best_arm == 1
    bandit.record([(2, 0.0), (0, 0.0), (0, 0.0), (1, 0.0), (1, 0.0), (1, 1.0)])
    assert (next_arm(bandit), bandit.best_arm) == (2, 1)  # 0 + sqrt(1/1) beats 1/3 + sqrt(1/3)
    bandit.record([(0, 9.0)])
    assert (next_arm(bandit), bandit.best_arm) == (2, 0)  # 2 has left the window


def test_an_arm_keeps_its_own_latest_returns_however_many_episodes_the_others_finish():
    bandit = Bandit(2, window=4, epsilon=0.5)
    bandit.record([(1, 100.0), (1, 6.0), (1, 4.0), *[(0, 1.0)] * 1000])
    assert (bandit.means.tolist(), bandit.best_arm, len(bandit.history)) == ([1, 5], 1, 6)


def simulate(num_envs, lengths, returns, ticks):
    """The share of the environments on each arm at each tick, and the bandit."""
    bandit, rng = Bandit(len(lengths), 160, 0.5), np.random.default_rng(0)
    choose, left, shares = ArmChooser(bandit, num_envs), np.zeros(num_envs, int), []
    for _ in range(ticks):
        arms = choose(left == 0, rng)
        left = np.where(left == 0, np.array(lengths)[arms], left) - 1
        bandit.record((arm, returns[arm]) for arm in arms[left == 0])
        shares.append(np.bincount(arms, minlength=len(lengths)) / num_envs)
    return np.array(shares), bandit


@pytest.mark.parametrize("num_envs", [16, 256])
@pytest.mark.parametrize(("returns", "most"), [([0, 0, 0, 0], 0.65), ([5, 5, 5, 0], 0.35)])
def test_an_arm_whose_episodes_last_45_times_as_long_does_not_gather_the_environments(num_envs, returns, most):
    shares, _ = simulate(num_envs, [1, 1, 1, 45], returns, ticks=100)
    assert 0 < shares[:, 3].min() <= shares[:, 3].max() <= most


def test_the_best_arm_is_found_although_its_episodes_are_long():
    shares, bandit = simulate(256, [1, 1, 1, 45], [0, 0, 0, 5], ticks=80)
    assert bandit.best_arm == 3
    assert shares[-1, 3] > 0.5


def test_with_equal_lengths_the_shares_are_the_papers():
    shares, _ = simulate(16, [1] * 4, [0, 5, 0, 0], ticks=300)
    np.testing.assert_allclose(shares[10:].mean(0), [0.125, 0.625, 0.125, 0.125], atol=0.02)
