import numpy as np
import pytest

from explore57.datamodules.discoveries import SKETCH_SIZE, Discoveries, fingerprints
from explore57.datamodules.envs.rooms import rooms_found
from explore57.datamodules.steps import Episode, InfoSums

from support import TINY_FLAGS, curve


def counters(count, width):
    """Rows that differ in only a few bytes at their end: the hardest case for a linear hash."""
    rows = np.zeros((count, width), np.uint8)
    rows[:, -3:] = np.arange(count)[:, None] >> np.array([0, 8, 16]) & 255
    return rows


@pytest.mark.parametrize("width", [3, 8, 148])
@pytest.mark.parametrize("count", [1, SKETCH_SIZE - 1, 20_000, 200_000])
def test_overlapping_batches_count_their_union_across_a_restart(count, width):
    rows, discoveries = counters(count, width), Discoveries()
    discoveries.add(fingerprints(rows[: count * 2 // 3]), None)
    discoveries = Discoveries(**discoveries.state_dict())
    discoveries.add(fingerprints(rows[count // 3 :]), None)
    assert discoveries.metrics() == {"distinct_observations": pytest.approx(count, rel=0.06 * (count > SKETCH_SIZE))}


def test_the_earliest_reward_stands():
    discoveries = Discoveries()
    for step in (None, 700, 900, None):
        discoveries.add(np.zeros(0, np.uint64), step)
    assert discoveries.metrics()["first_reward_step"] == 700


def test_a_run_logs_both_and_keeps_them_over_a_restart(command):
    fit = ["fit", *TINY_FLAGS, "--data.env=toy_envs:Counter-v0", '--data.env_kwargs={"length": 30}', "--run_dir=run"]
    for steps in (200, 216):  # the second start sees only 4 observations
        command(*fit, "--steps", steps)
    assert curve("run", "exploration/distinct_observations") == [(200, 31), (216, 31)]
    assert curve("run", "exploration/first_reward_step") == [(200, 16), (216, 16)]


def test_a_rooms_share_is_of_all_steps_and_not_of_the_episodes_that_reached_it():
    infos = InfoSums()
    assert rooms_found(infos) == {}
    steps = [{"room_steps/1": 50, "rooms": 1}, {"room_steps/1": 10, "room_steps/12": 20, "rooms": 2}]
    infos.add(Episode(0, 0, 0, None, info) for info in steps)
    assert rooms_found(infos) == {"rooms": 2, "room_share/1": 0.75, "room_share/12": 0.25}
