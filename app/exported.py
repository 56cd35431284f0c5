"""The file that `export` writes, and playing it in a plain Gymnasium loop."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, SupportsFloat

import gymnasium as gym
import numpy as np
import torch

from ..callbacks.checkpointing import read_file, write_file
from ..datamodules.dithering import EpsilonGreedy
from ..datamodules.envs.actions import find_mask
from ..datamodules.envs.packed import PackedEnv
from ..datamodules.envs.task import open_task
from ..datamodules.envs.wrappers import fix_statistics
from ..datamodules.module import IterableDataModule
from ..datamodules.spec import Packing
from ..datamodules.steps import Steps
from ..errors import require
from ..migrations import POLICY_FORMAT, upgrade_settings
from ..modules.agent import Agent
from ..modules.policy import ActingModel
from ..modules.settings import ActingSettings, from_plain
from ..trust import ImportGuard

ACTING_STATE = ("q_network.", "prior.", "inverse_dynamics.projection.", "episodic.")


def write_policy(file: BinaryIO, agent: Agent, data: IterableDataModule, score: dict[str, Any]) -> None:
    content = {
        "explore57_policy": {"format": POLICY_FORMAT},
        "env": data.settings.env,
        "env_kwargs": data.settings.env_kwargs or {},
        "wrappers": data.settings.wrappers,
        "reward_free": data.settings.reward_free,
        "wrapper_statistics": data.task.statistics,
        "packing": asdict(data.spec.packing),
        "preprocessing": [asdict(part) for part in agent.spec.parts],
        "model": {field.name: agent.hparams[field.name] for field in fields(ActingSettings)},
        "weights": {key: value.cpu() for key, value in agent.state_dict().items() if key.startswith(ACTING_STATE)},
        "arm": score["arm"],
        "score": score,
    }
    write_file(content, file)


class ExportedPolicy:
    """Maps observations to actions, and remembers the episode so far.

    Args:
        env: One with the run's spaces, to play in. By default the run's own is made. Its normalising
            wrappers get the run's statistics.
        seed: Breaks ties, and draws the random actions of Atari's protocol.
    """

    def __init__(self, path: str | PathLike[str], env: gym.Env[Any, Any] | None = None, seed: int = 0) -> None:
        content = read_file(Path(path), "policy", key="explore57_policy", newest_format=POLICY_FORMAT)
        self.score: dict[str, Any] = content["score"]
        packing, statistics = Packing(**content.get("packing", {"env_format": 2})), content.get("wrapper_statistics")
        named = {"env": content["env"], "wrappers": content.get("wrappers")}
        with ImportGuard(only_installed=True) as guard:
            guard.distrust(Path(path), {"model": content["model"], "data": env is None and named})
            if env is None:
                options: dict[str, Any] = {"action_bins": packing.action_bins, "env_format": packing.env_format}
                task = open_task(env_kwargs=content["env_kwargs"], **named, **options)
                task.statistics = task.statistics if statistics is None else statistics
                env = task.make_plain()
            elif statistics is not None:
                fix_statistics(env, statistics)
            settings = from_plain(ActingSettings, upgrade_settings(content)["model"])
        self.env, self._packed = env, PackedEnv(env, packing)
        parts = [asdict(part) for part in self._packed.env_spec.parts]
        require(parts == content["preprocessing"], f"the policy needs the observations of {content['env']}")

        with torch.random.fork_rng(devices=[]):  # the weights drawn here are replaced, so leave the caller's seed alone
            model = ActingModel(self._packed.env_spec, settings)
        head = "q_network.extrinsic_head.output.bias"
        has_same_actions = model.state_dict()[head].shape == content["weights"][head].shape
        require(has_same_actions, f"the policy needs the actions of {content['env']}")
        model.load_state_dict(model.state_dict() | content["weights"])
        self._policy = model.make_policy(1, with_novelty=False)
        self._reads_rewards = settings.network.reads_rewards and not content.get("reward_free")
        self._arm = np.array([content["arm"]])
        self._dither = EpsilonGreedy(np.array([self.score["protocol"]["epsilon"]]))
        self._rng = np.random.default_rng(seed)
        self._action = np.zeros(1, np.int64)
        self.reset()

    def reset(self) -> None:
        """Call it with each reset of the environment."""
        self._first = np.ones(1, bool)

    def __call__(
        self, observation: Any, reward: SupportsFloat | None = None, info: dict[str, Any] | None = None
    ) -> Any:
        """The action. Only a network that reads rewards needs `reward`, and only an action mask needs `info`."""
        lacks_mask = self._packed.env_spec.packing.has_action_mask and info is None
        require(
            not lacks_mask or find_mask(self.env, observation, {}) is not None,
            "this policy obeys an action mask: call policy(observation, info=info)",
        )
        is_needed = self._reads_rewards and not self._first[0]
        require(reward is not None or not is_needed, "this policy reads rewards: call policy(observation, reward)")
        row = self._packed.pack(observation, info or {})[None].copy()
        rewards = np.array([reward if reward and self._reads_rewards else 0], np.float32)
        step = Steps(row, self._action, rewards, np.zeros_like(rewards), self._first, np.zeros(1, bool))
        self._action = self._dither(self._policy(step, self._arm)[0], self._first, self._rng)
        self._first = np.zeros(1, bool)
        return self._packed.unpack(int(self._action[0]))
