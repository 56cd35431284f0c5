import tracemalloc

import numpy as np
import pytest

from explore57.datamodules.ranks import Ranks
from explore57.datamodules.replay.archive import Archive
from explore57.datamodules.replay.buffer import Replay
from explore57.datamodules.replay.chunks import Chunks, blank_steps, compress
from explore57.datamodules.replay.priorities import Priorities
from explore57.datamodules.replay.sampler import Sampler
from explore57.datamodules.settings import ReplaySettings


class Pair:
    """Replay beside its oracle: plain lists of everything that was ever added."""

    def __init__(self, rng, lanes, chunk, window, slots, width):
        self.rng, self.lanes, self.chunk, self.window, self.slots, self.width = rng, lanes, chunk, window, slots, width
        self.replay = self.empty_replay()
        self.history = [[] for _ in range(lanes)]  # for each lane, every (observation, reward)
        self.starts = {}  # key: (lane, time, state)
        self.priority = {}

    def empty_replay(self):
        shape = {"sequence_period": self.chunk, "sequence_length": self.window - 1, "burn_in": 0}
        exponents = {"priority_exponent": 0.5, "importance_exponent": 0.7}
        return Replay(ReplaySettings(capacity=self.slots * self.chunk, **shape, **exponents), ranks=1, state_size=2)

    def add_block(self):
        shape, lanes, time = (self.lanes, self.chunk), np.arange(self.lanes), len(self.history[0])
        observations, steps = self.rng.integers(256, size=(*shape, self.width), dtype=np.uint8), blank_steps(shape)
        steps["reward"], state = self.rng.random(shape), self.rng.random((self.lanes, 2)).astype(np.float16)
        keys = time * self.lanes + lanes
        self.replay.add(Chunks(keys, lanes, np.full(self.lanes, self.chunk), state, steps, compress(observations)))
        for lane in lanes:
            self.history[lane] += zip(observations[lane], steps["reward"][lane], strict=True)
            self.starts[keys[lane]] = (lane, time, state[lane])
        live = [
            key for key in list(self.starts)[-self.slots :] if self.starts[key][1] + self.window <= time + self.chunk
        ]
        self.priority = {key: self.priority.get(key, self.replay.max_priority) for key in live}

    def update_some(self):
        """Overwritten and incomplete windows too, as after a delay."""
        keys = self.rng.permutation(list(self.starts))[:5]
        errors = self.rng.random(len(keys)) * 4 + 0.1
        self.replay.update_priorities(keys, errors)
        self.priority |= {key: error**0.5 for key, error in zip(keys, errors, strict=True) if key in self.priority}

    def check(self, replay):
        assert {key: p for key, p in zip(*replay.priorities(), strict=True) if p} == pytest.approx(self.priority)
        assert replay.num_steps == min(len(self.starts), self.slots) * self.chunk
        assert replay.can_sample == bool(self.priority)
        if self.priority:
            batch = Sampler(replay, 6, self.width, Ranks(), self.rng).start_batch(0)()
            weights = np.array([self.priority[key] for key in batch.key.tolist()]) ** -0.7
            np.testing.assert_allclose(batch.weight, weights / weights.max(), rtol=1e-5)
            for row, key in enumerate(batch.key.tolist()):
                lane, time, state = self.starts[key]
                observations, rewards = zip(*self.history[lane][time : time + self.window], strict=True)
                assert np.array_equal(batch.steps.observation[row], observations)
                assert np.array_equal(batch.steps.reward[row], rewards)
                assert np.array_equal(batch.state[row], state)


def random_pair(seed):
    rng = np.random.default_rng(seed)
    lanes, chunk, window = rng.integers(1, 5), rng.integers(1, 6), rng.integers(2, 12)
    return Pair(rng, lanes, chunk, window, slots=lanes * -(-window // chunk) + rng.integers(12), width=7)


@pytest.mark.parametrize("seed", range(25))
def test_replay_matches_the_oracle(seed):
    pair = random_pair(seed)
    for _ in range(40):
        pair.add_block()
        pair.update_some()
        pair.check(pair.replay)


def test_large_frames_decompress_on_several_threads(monkeypatch):
    monkeypatch.setattr(Ranks, "cores", 3)
    pair = Pair(np.random.default_rng(0), lanes=2, chunk=8, window=21, slots=20, width=100_000)
    for _ in range(5):
        pair.add_block()
    pair.check(pair.replay)


@pytest.mark.parametrize("seed", range(8))
def test_replay_comes_back_from_disk_and_its_files_stay_bounded(seed, tmp_path):
    pair = random_pair(seed)
    archive = Archive(tmp_path, pair.replay, Ranks())
    for _ in range(15):
        for _ in range(3):
            pair.add_block()
            pair.update_some()
        earlier = set(tmp_path.iterdir())
        state = archive.save()
        (written,) = set(tmp_path.iterdir()) - earlier
        assert len(np.load(written)["key"]) <= 3 * pair.lanes
        archive.discard_stale_files()
        assert sum(len(np.load(path)["key"]) for path in tmp_path.iterdir()) < pair.slots + 3 * pair.lanes
        pair.replay = pair.empty_replay()
        archive = Archive(tmp_path, pair.replay, Ranks(), state)
        pair.check(pair.replay)


def test_slots_are_drawn_in_proportion_to_their_priority():
    rng, priorities = np.random.default_rng(0), Priorities(50)
    weights = rng.random(50) * (rng.random(50) < 0.6)
    priorities[np.arange(50)] = weights
    shares = np.bincount(priorities.sample(200_000, rng), minlength=50) / 200_000
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=0.003)
    assert not shares[weights == 0].any()


def test_compressed_frames_hold_no_more_memory_than_their_length():
    frames = np.zeros((16, 40, 84 * 84), np.uint8)
    tracemalloc.start()
    blobs = compress(frames)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < sum(map(len, blobs)) + frames.nbytes / 100
