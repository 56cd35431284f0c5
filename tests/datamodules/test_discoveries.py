import numpy as np
import pytest

from explore57.datamodules.discoveries import SKETCH_SIZE, Discoveries, fingerprints

from support import TINY_FLAGS, curve


def counters(count, width):
    """Rows that differ in only a few bytes at their end: the hardest case for a linear hash."""
    rows = np.zeros((count, width), np.uint8)
    rows[:, -3:] = np.arange(count)[:, None] >> np.array([0, 8, 16]) & 255
    return rows


@pytest.mark.parametrize("width", [3, 8, 148])
@pytest.mark.parametrize("count", [1, SKETCH_SIZE - 1, 20_000, 200_000])
def test_two_ranks_count_their_union(count, width):
    rows, ranks = counters(count, width), [Discoveries(), Discoveries()]
    ranks[0].add(fingerprints(rows[: count * 2 // 3]), reward_step=None)
    for _ in range(2):
        ranks[1].add(fingerprints(rows[count // 3 :]), reward_step=None)
    ranks[0].merge(rank.state_dict() for rank in ranks)
    assert ranks[0].metrics() == {"distinct_observations": pytest.approx(count, rel=0.06 * (count > SKETCH_SIZE))}


def test_the_earliest_reward_of_any_rank_stands():
    ours, theirs = Discoveries(), Discoveries()
    for discoveries, step in ((ours, None), (ours, 700), (ours, 900), (theirs, 500), (theirs, None)):
        discoveries.add(np.zeros(0, np.uint64), reward_step=step)
    assert ours.metrics()["first_reward_step"] == 700
    ours.merge([theirs.state_dict()])
    assert ours.metrics()["first_reward_step"] == 500


def test_a_run_logs_both_and_keeps_them_over_a_restart(command):
    fit = ["fit", *TINY_FLAGS, "--data.env=toy_envs:Counter-v0", '--data.env_kwargs={"length": 30}', "--run_dir=run"]
    for steps in (200, 216):  # the second start sees only 4 observations
        command(*fit, "--steps", steps)
    assert curve("run", "exploration/distinct_observations") == [(200, 31), (216, 31)]
    assert curve("run", "exploration/first_reward_step") == [(200, 16), (216, 16)]
