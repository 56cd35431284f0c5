"""The data module: it wires collectors to replay on each rank, and keeps their state."""

from collections.abc import Generator
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from lightning.pytorch import LightningDataModule, Trainer

from ..errors import require
from .bandit import Bandit
from .collector import Collector
from .discoveries import Discoveries
from .dithering import EpsilonGreedy
from .envs.atari import AtariTask
from .envs.task import Task, open_task
from .envs.vector import Environments
from .plan import Plan
from .protocols import PolicySource
from .ranks import Ranks
from .replay.archive import Archive
from .replay.buffer import Replay
from .replay.sampler import Sampler
from .rollout import Actor, draw_seeds, play_episodes
from .rounds import Clock, Rounds
from .settings import DataSettings
from .signals import waiting_for_environments
from .steps import Episode
from .trainer_flags import adapt_trainer

MAX_EVALUATION_ENVS = 32
TRAINING, TEST, EVALUATION, CONFIRMATION = range(4)  # each has seeds of its own


class IterableDataModule(LightningDataModule):
    """Collects experience, and streams prioritized sequences of it.

    Args:
        replay_dir: Where checkpoints keep the replay. Without it, a resumed run refills its replay.
        test_episodes: Episodes that `Trainer.test` plays.
        settings: The fields of `DataSettings`.
    """

    rounds: Rounds
    _is_fitting = False

    def __init__(
        self,
        env: str = "CartPole-v1",
        env_kwargs: dict[str, Any] | None = None,
        *,
        replay_dir: Path | None = None,
        test_episodes: int = 100,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.settings = DataSettings(env=env, env_kwargs=env_kwargs, **settings)
        self.task = self._open_task(env_kwargs)
        self.spec = self.task.spec
        self.clock, self.discoveries = Clock(), Discoveries()
        self.archive: Archive | None = None
        self._replay_dir, self._test_episodes = replay_dir, test_episodes
        self._saved_replay: dict[str, Any] | None = None

    @property
    def env_steps(self) -> int:
        """Steps collected so far, over all ranks and restarts."""
        return self.clock.env_steps

    @property
    def has_one_instance(self) -> bool:
        """Whether no second instance may be open beside the first, as with a robot or a simulator on a fixed port."""
        return self.plan.num_envs == 1 and self.task.may_be_exclusive

    def connect(self, trainer: Trainer, agent: PolicySource) -> None:
        """Plan for this trainer and agent, or refuse them. It starts no environment and writes nothing."""
        self.agent = agent
        self.ranks = Ranks(trainer.global_rank, trainer.world_size, trainer.num_devices, trainer.strategy.root_device)
        self._make_plan()
        adapt_trainer(trainer, rounds=self.settings.steps // self.plan.steps_per_round + 2)
        if not hasattr(self, "bandit"):  # testing after fitting plays the arm that fitting found
            self.bandit = Bandit(agent.num_arms, self.settings.bandit_window, self.settings.bandit_epsilon)

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        self.connect(self.trainer, cast(PolicySource, self.trainer.lightning_module))

    def train_dataloader(self) -> Rounds:
        if not self._is_fitting:
            self.rounds, self._is_fitting = self._start_rounds(), True
        return self.rounds

    def _start_rounds(self) -> Rounds:
        plan, settings = self.plan, self.settings
        replay = Replay(settings, ranks=self.ranks.count, state_size=self.agent.state_size)
        if self._replay_dir is not None:
            self.archive = Archive(self._replay_dir, replay, self.ranks, self._saved_replay)
        sampling_rng, acting_rng = self.rng(TRAINING).spawn(2)
        rngs = enumerate(acting_rng.spawn(plan.collectors))
        with waiting_for_environments():
            self.task.statistics = self.ranks.gather(self.task.statistics)[0]
            collectors = [Collector(index, plan, self.task, self.agent, self.bandit, rng) for index, rng in rngs]
        is_whole = self.archive and self._saved_replay and not self.archive.lost
        stored = self.env_steps if is_whole else int(self.ranks.totals(replay.num_steps)[0])
        return Rounds(
            plan=plan,
            collectors=collectors,
            sampler=Sampler(replay, settings.batch_size, self.spec.observation_bytes, self.ranks, sampling_rng),
            bandit=self.bandit,
            discoveries=self.discoveries,
            clock=self.clock,
            warmup_end=settings.warmup + self.env_steps - stored,
        )

    def test_dataloader(self) -> Generator[list[Episode]]:
        return self.play(self._test_episodes, self.bandit.best_arm, TEST)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        """Lightning reads one batch ahead, so each is decompressed during the update before it, and completed here."""
        return batch() if callable(batch) else batch

    def variant(self, env_kwargs: dict[str, Any]) -> Task:
        """The task with some of its arguments changed, to evaluate on."""
        require(not self.has_one_instance, "evaluating with other env_kwargs needs a second instance: raise num_envs")
        task = self._open_task((self.settings.env_kwargs or {}) | env_kwargs)
        task.spec.require_spaces_of(self.spec)
        return task

    def play(self, episodes: int, arm: int, purpose: int, task: Task | None = None) -> Generator[list[Episode]]:
        """Evaluate this rank's share of `episodes`, yielding those that ended every few steps."""
        task = task or self.task
        task.statistics = self.task.statistics
        if share := len(self.ranks.share(episodes)):
            rng = self.rng(purpose)
            seeds = draw_seeds(rng, 1 if self.has_one_instance else min(share, MAX_EVALUATION_ENVS))
            lent = self.has_one_instance and self._is_fitting and self.rounds.collectors[0].lend_environments(seeds)
            with nullcontext(lent) if lent else closing(task.make_for_evaluation(seeds, self.ranks.cores)) as envs:
                actor = self.evaluator(envs, arm, rng, task)
                yield from play_episodes(actor, share, show_progress=self.ranks.index == 0)

    def evaluator(
        self,
        envs: Environments,
        arm: int,
        rng: np.random.Generator,
        task: Task | None = None,
        *,
        with_novelty: bool = False,
    ) -> Actor:
        epsilon = (task or self.task).spec.evaluation_epsilon
        arms, dither = np.full(envs.count, arm), EpsilonGreedy(np.full(envs.count, epsilon))
        policy = self.agent.make_policy(envs.count, with_novelty=with_novelty)
        return Actor(envs, policy, dither, lambda *_: arms, rng, reward_free=self.settings.reward_free)

    def rng(self, purpose: int) -> np.random.Generator:
        """Differs between ranks and between restarts."""
        return np.random.default_rng([self.settings.seed, self.ranks.index, purpose, self.env_steps])

    def teardown(self, stage: str) -> None:
        if self._is_fitting:
            self._is_fitting = False
            self.rounds.close()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    def state_dict(self) -> dict[str, Any]:
        return {
            "clock": asdict(self.clock),
            "num_envs": self.plan.num_envs,
            "bandit": self.bandit.history,
            "discoveries": self.discoveries.state_dict(),
            "wrapper_statistics": self.task.statistics,
            "replay": self.archive.save() if self.archive else None,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.clock, self.discoveries = Clock(**state_dict["clock"]), Discoveries(**state_dict["discoveries"])
        self.bandit.history = []
        self.bandit.record(state_dict["bandit"])
        self._saved_replay = state_dict["replay"]
        if "wrapper_statistics" in state_dict:  # format 2 has none
            self.task.statistics = state_dict["wrapper_statistics"]
        self.settings = replace(self.settings, num_envs=self.settings.num_envs or state_dict["num_envs"])
        self._make_plan()

    def _open_task(self, env_kwargs: dict[str, Any] | None) -> Task:
        names = "env", "env_subprocesses", "wrappers", "action_bins", "env_format", "success_return"
        return open_task(env_kwargs=env_kwargs, **{name: getattr(self.settings, name) for name in names})

    def _make_plan(self) -> None:
        self.plan = Plan(self.settings, self.ranks, self.spec, self.agent.footprint, isinstance(self.task, AtariTask))
