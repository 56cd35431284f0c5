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
from ..datamodules.envs.observations import PackedEnv
from ..datamodules.envs.task import open_task
from ..datamodules.settings import DataSettings
from ..datamodules.spec import EnvSpec
from ..datamodules.steps import Steps
from ..errors import require
from ..migrations import POLICY_FORMAT, upgrade_settings
from ..modules.agent import Agent
from ..modules.policy import ActingModel
from ..modules.settings import ActingSettings, from_plain
from ..trust import ImportGuard

ACTING_STATE = ("q_network.", "prior.", "inverse_dynamics.projection.", "episodic.")


def write_policy(file: BinaryIO, agent: Agent, data: DataSettings, score: dict[str, Any]) -> None:
    content = {
        "explore57_policy": {"format": POLICY_FORMAT},
        "env": data.env,
        "env_kwargs": data.env_kwargs or {},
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
        env: One with the run's spaces, to play in. By default the run's own is made.
        seed: Breaks ties, and draws the random actions of Atari's protocol.
    """

    def __init__(self, path: str | PathLike[str], env: gym.Env[Any, Any] | None = None, seed: int = 0) -> None:
        content = read_file(Path(path), "policy", key="explore57_policy", newest_format=POLICY_FORMAT)
        self.score: dict[str, Any] = content["score"]
        with ImportGuard(only_installed=True) as guard:
            guard.distrust(Path(path), [content["model"], env is None and {"env": content["env"]}])
            self.env = open_task(content["env"], content["env_kwargs"]).make_plain() if env is None else env
            settings = from_plain(ActingSettings, upgrade_settings(content)["model"])
        self._packed = PackedEnv(self.env)
        parts = [asdict(part) for part in self._packed.parts]
        require(parts == content["preprocessing"], f"the policy needs the observations of {content['env']}")

        with torch.random.fork_rng(devices=[]):  # the weights drawn here are replaced, so leave the caller's seed alone
            model = ActingModel(EnvSpec(self._packed.parts, self._packed.num_actions), settings)
        head = "q_network.extrinsic_head.output.bias"
        has_same_actions = model.state_dict()[head].shape == content["weights"][head].shape
        require(has_same_actions, f"the policy needs the actions of {content['env']}")
        model.load_state_dict(model.state_dict() | content["weights"])
        self._policy = model.make_policy(1, with_novelty=False)
        self._reads_rewards = settings.network.reads_rewards
        self._arm = np.array([content["arm"]])
        self._dither = EpsilonGreedy(np.array([self.score["protocol"]["epsilon"]]))
        self._rng = np.random.default_rng(seed)
        self._action = np.zeros(1, np.int64)
        self.reset()

    def reset(self) -> None:
        """Call it with each reset of the environment."""
        self._first = np.ones(1, bool)

    def __call__(self, observation: Any, reward: SupportsFloat | None = None) -> int:
        """`reward` is that of the step which led here. Only a network that reads rewards needs it."""
        is_needed = self._reads_rewards and not self._first[0]
        require(reward is not None or not is_needed, "this policy reads rewards: call policy(observation, reward)")
        row, rewards = self._packed.pack(observation)[None].copy(), np.array([reward or 0], np.float32)
        step = Steps(row, self._action, rewards, np.zeros_like(rewards), self._first, np.zeros(1, bool))
        self._action = self._dither(self._policy(step, self._arm)[0], self._first, self._rng)
        self._first = np.zeros(1, bool)
        return int(self._action[0]) + self._packed.first_action
