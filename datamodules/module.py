"""The data module: it builds collectors and replay for each rank, and streams batches from them."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
from lightning.pytorch import LightningDataModule, Trainer

from .actor import Actor
from .bandit import Bandit
from .batch import Episode
from .collector import Collector
from .discoveries import Discoveries
from .dithering import EpsilonGreedy, epsilon_ladder
from .envs.atari import AtariTask
from .envs.task import open_task
from .envs.vector import Camera, Environments
from .envs.visits import Visits
from .errors import given, require, require_positive, require_within
from .evaluation import play_episodes
from .layout import choose_layout
from .memory import require_fit, spare_bytes
from .protocols import Policy, PolicySource
from .ranks import Ranks
from .replay.archive import Archive
from .replay.buffer import Replay
from .replay.chunks import STEP
from .replay.sampler import Sampler
from .spec import Array
from .stream import Clock, ReplayStream

MAX_EVALUATION_ENVS = 32
GRU_BYTES_PER_UNIT = 64  # kept for the backward pass, at each trained step
TRAINING_SERIES, TEST_SERIES = -2, -1  # of seeds; evaluations during training count from 0


class IterableDataModule(LightningDataModule):
    """Collects experience and streams prioritized sequences of it.

    Args:
        env: A Gymnasium id with discrete actions, or `module:Id` for one of your own.
        env_kwargs: Passed to the environment. On Atari, changes to Agent57's protocol.
        steps: The budget in environment steps, over all ranks.
        num_envs: Environments on each rank. By default 16. For Atari, 16 to 128 a core, the more the longer
            the budget, and 256 at most.
        env_subprocesses: Give each Gymnasium environment a process. It pays only for slow ones.
        batch_size: Sequences in each rank's batch.
        sequence_length: Trained steps of a sequence.
        burn_in: Steps before those, which only warm up the recurrent state.
        sequence_period: Steps between the starts of sequences. By default half their length.
        replay_ratio: Trained steps for each environment step.
        capacity: Environment steps that replay holds, over all ranks.
        warmup: Environment steps before the first update, over all ranks.
        priority_exponent: 0 samples uniformly, 1 in proportion to the TD error.
        importance_exponent: How far the loss corrects for prioritized sampling, from 0 to 1.
        max_epsilon: The share of random actions in the first environment of all ranks.
        min_epsilon: That in the last. The others lie between, in equal ratios.
        max_repeat: The most steps that a random action is held in training.
        bandit_window: Episodes over which the bandit compares the arms.
        bandit_epsilon: How often the bandit takes a random arm.
        test_episodes: Episodes that `test` plays.
        seed: Seeds the environments and the sampling.
        replay_dir: Where checkpoints keep the replay. Without it, a resumed run refills its replay.
    """

    def __init__(
        self,
        env: str = "CartPole-v1",
        env_kwargs: dict[str, Any] | None = None,
        steps: int = 200_000,
        num_envs: int | None = None,
        env_subprocesses: bool = False,
        batch_size: int = 16,
        sequence_length: int = 20,
        burn_in: int = 2,
        sequence_period: int | None = None,
        replay_ratio: float = 8.0,
        capacity: int = 200_000,
        warmup: int = 2_000,
        priority_exponent: float = 0.6,
        importance_exponent: float = 0.6,
        max_epsilon: float = 0.1,
        min_epsilon: float = 0.005,
        max_repeat: int = 1,
        bandit_window: int = 160,
        bandit_epsilon: float = 0.5,
        test_episodes: int = 100,
        seed: int = 0,
        replay_dir: Path | None = None,
    ) -> None:
        super().__init__()
        require_within(1, steps=steps, batch_size=batch_size, capacity=capacity, **given(num_envs=num_envs))
        require_within(1, sequence_length=sequence_length, bandit_window=bandit_window, max_repeat=max_repeat)
        require_within(1, sequence_length, **given(sequence_period=sequence_period))
        require_within(0, burn_in=burn_in, warmup=warmup, seed=seed)
        require_within(0, 1, priority_exponent=priority_exponent, importance_exponent=importance_exponent)
        require_within(0, 1, max_epsilon=max_epsilon, bandit_epsilon=bandit_epsilon)
        require_within(0, max_epsilon, min_epsilon=min_epsilon)
        require_positive(replay_ratio=replay_ratio, min_epsilon=min_epsilon)
        self.task = open_task(env, env_kwargs or {}, env_subprocesses)
        self.spec = self.task.spec
        self.steps = steps
        self.num_envs = num_envs
        self.batch_size = batch_size
        self.sequence_length = sequence_length
        self.burn_in = burn_in
        self.sequence_period = sequence_period or max(1, sequence_length // 2)
        self.replay_ratio = replay_ratio
        self.capacity = capacity
        self.warmup = warmup
        self.priority_exponent = priority_exponent
        self.importance_exponent = importance_exponent
        self.epsilon_range = (max_epsilon, min_epsilon)
        self.max_repeat = max_repeat
        self.bandit_window = bandit_window
        self.bandit_epsilon = bandit_epsilon
        self.test_episodes = test_episodes
        self.test_arm: int | None = None  # None for the best
        self.seed = seed
        self.replay_dir = replay_dir
        self.clock = Clock()
        self._discoveries = Discoveries()
        self.stream: ReplayStream | None = None
        self._archive: Archive | None = None
        self._saved_policy: dict[str, Any] | None = None
        self._saved_replay: dict[str, Any] | None = None

    def plan(self, trainer: Trainer, agent: PolicySource) -> None:
        """Fit the sizes to the trainer's hardware, and refuse those that cannot work on it."""
        self.ranks = Ranks(trainer.global_rank, trainer.world_size, trainer.num_devices)
        self._is_on_gpu = trainer.strategy.root_device.type == "cuda"
        self.layout = choose_layout(
            self.num_envs,
            steps=self.steps // self.ranks.count,
            is_emulator=isinstance(self.task, AtariTask),
            is_on_gpu=self._is_on_gpu,
            cores=self.ranks.cores,
        )
        self.total_envs = self.layout.num_envs * self.ranks.count
        chunks_in_window = math.ceil((self.burn_in + self.sequence_length + 1) / self.sequence_period)
        smallest = self.total_envs * chunks_in_window * self.sequence_period
        require(
            self.capacity >= smallest,
            f"capacity must be at least {smallest}, to hold a sequence of each of {self.total_envs} environments",
        )
        require(trainer.accumulate_grad_batches == 1, "raise batch_size instead of accumulate_grad_batches")
        spare = spare_bytes(self.ranks.on_this_node)
        self._spare_for_replay = spare * self.ranks.count
        least_per_step = STEP.itemsize + 2 * agent.state_size / self.sequence_period
        require_fit("capacity", self.capacity, least_per_step, self._spare_for_replay)
        least_per_trained_step = self.spec.observation_bytes + GRU_BYTES_PER_UNIT * agent.state_size
        require_fit("batch_size", self.batch_size, self.sequence_length * least_per_trained_step, spare)

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        self._agent = cast(PolicySource, self.trainer.lightning_module)
        self.plan(self.trainer, self._agent)
        if not hasattr(self, "bandit"):  # testing after fitting plays the arm that fitting found
            self.bandit = Bandit(self._agent.num_arms, self.bandit_window, self.bandit_epsilon)

    def train_dataloader(self) -> ReplayStream:
        assert self.trainer is not None
        warnings.filterwarnings("ignore", "train_dataloader yielded None|.*dataloader is not resumable")
        self.replay = Replay(
            capacity=self.capacity // self.ranks.count,
            chunk_length=self.sequence_period,
            window_length=self.burn_in + self.sequence_length + 1,
            state_size=self._agent.state_size,
            priority_exponent=self.priority_exponent,
            importance_exponent=self.importance_exponent,
        )
        if self.replay_dir is not None:
            self._archive = Archive(self.replay_dir, self.replay, self.ranks)
            if self._saved_replay is not None:
                self._archive.load(self._saved_replay)

        sampling_rng, acting_rng = self._rng(TRAINING_SERIES).spawn(2)
        device = self.trainer.strategy.root_device
        self.stream = ReplayStream(
            collectors=self._make_collectors(acting_rng),
            replay=self.replay,
            sampler=Sampler(
                self.replay, self.batch_size, self.spec.observation_bytes, device, self.ranks.cores, sampling_rng
            ),
            bandit=self.bandit,
            discoveries=self._discoveries,
            clock=self.clock,
            ranks=self.ranks,
            budget=self.steps,
            warmup=self.warmup + (self.env_steps if self._saved_replay is None else 0),
            updates_per_step=self.replay_ratio / (self.batch_size * self.sequence_length * self.ranks.count),
            overlap=self._is_on_gpu,  # on a CPU, the two would only take the same cores from each other
            collector_threads=1 if self._is_on_gpu else self.layout.threads,
            spare_bytes=self._spare_for_replay,
            on_finished=lambda: setattr(self.trainer, "should_stop", True),
        )
        return self.stream

    def test_dataloader(self) -> Generator[list[Episode]]:
        return self.play(self.test_episodes, self.best_arm if self.test_arm is None else self.test_arm, TEST_SERIES)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # the sampler has done so, from pinned memory

    def teardown(self, stage: str) -> None:
        if self.stream is not None:
            self.stream.close()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    def state_dict(self) -> dict[str, Any]:
        policy = None if self.stream is None else self.stream.collectors[0].actor.policy.state_dict()
        return {
            "clock": asdict(self.clock),
            "discoveries": self.ranks.gather(self._discoveries.state_dict()),
            "ranks": self.ranks.gather({"bandit": list(self.bandit.history), "policy": policy}),
            "replay": self._archive.save() if self._archive else None,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.clock = Clock(**state_dict["clock"])
        self._discoveries.merge(state_dict.get("discoveries", []))  # format 1 has none
        self.bandit.history.clear()
        own = state_dict["ranks"][self.ranks.index % len(state_dict["ranks"])]
        self.bandit.record(own["bandit"])
        self._saved_policy = own["policy"]
        self._saved_replay = state_dict["replay"]

    @property
    def env_steps(self) -> int:
        return self.clock.env_steps

    @property
    def is_finished(self) -> bool:
        return self.stream is not None and self.stream.is_finished

    @property
    def latest_episodes(self) -> Sequence[Episode]:
        return [] if self.stream is None else self.stream.latest_episodes

    @property
    def replay_size(self) -> tuple[int, int]:
        return self.replay.num_steps, self.replay.num_bytes

    @property
    def best_arm(self) -> int:
        return self.bandit.best_arm

    def discoveries(self) -> dict[str, float]:
        self._discoveries.merge(self.ranks.gather(self._discoveries.state_dict()))
        return self._discoveries.metrics()

    def take_visits(self) -> Visits:
        assert self.stream is not None
        own: Visits = sum((collector.actor.envs.take_visits() for collector in self.stream.collectors), Counter())
        return sum(self.ranks.gather(own), Counter())

    def update_priorities(self, keys: Array, errors: Array) -> None:
        self.replay.update_priorities(keys, errors)

    def discard_stale_files(self) -> None:
        if self._archive is not None:
            self._archive.discard_stale_files()

    def play(self, episodes: int, arm: int, series: int) -> Generator[list[Episode]]:
        share = len(self.ranks.share(episodes))
        if share:
            epsilon = np.full(min(share, MAX_EVALUATION_ENVS), self.spec.evaluation_epsilon)
            actor = self._make_actor(epsilon, lambda _: arm, self._rng(series), is_training=False)
            with closing(actor.envs):
                yield from play_episodes(actor, share, show_progress=self.ranks.index == 0)

    def filmed_actor(self, count: int, arm: int) -> tuple[Actor, Camera]:
        """It plays as in `test`, but also feels the episodic novelty."""
        rng = self._rng(TEST_SERIES)
        envs, camera = self.task.make_filmed(_draw_seeds(rng, count))
        dither = EpsilonGreedy(np.full(count, self.spec.evaluation_epsilon))
        return Actor(envs, self._make_policy(envs, with_novelty=True), dither, lambda _: arm, rng), camera

    def _make_collectors(self, rng: np.random.Generator) -> list[Collector]:
        ladder = epsilon_ladder(self.total_envs, *self.epsilon_range)
        lanes = np.array(self.ranks.share(self.total_envs))
        count = self.layout.collectors
        return [
            Collector(
                self._make_actor(ladder[group], self.bandit.choose, own_rng, is_training=True),
                group,
                self.sequence_period,
            )
            for group, own_rng in zip(np.array_split(lanes, count), rng.spawn(count), strict=True)
        ]

    def _make_actor(
        self,
        epsilon: Array,
        choose_arm: Callable[[np.random.Generator], int],
        rng: np.random.Generator,
        *,
        is_training: bool,
    ) -> Actor:
        envs = self.task.make(_draw_seeds(rng, len(epsilon)), self.layout.threads if is_training else self.ranks.cores)
        policy = self._make_policy(envs, with_novelty=is_training)
        return Actor(envs, policy, EpsilonGreedy(epsilon, self.max_repeat if is_training else 1), choose_arm, rng)

    def _make_policy(self, envs: Environments, *, with_novelty: bool) -> Policy:
        policy = self._agent.make_policy(envs.count, with_novelty=with_novelty)
        if with_novelty and self._saved_policy:
            policy.load_state_dict(self._saved_policy)
        return policy

    def _rng(self, series: int) -> np.random.Generator:
        """Differs between ranks and between restarts."""
        return np.random.default_rng([self.seed, self.ranks.index, series - TRAINING_SERIES, self.env_steps])


def _draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return [int(seed) for seed in rng.integers(2**31 - 1, size=count)]
