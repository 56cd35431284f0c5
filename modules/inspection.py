"""What a trained agent makes of given steps."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..datamodules.envs.packed import PackedEnv
from ..datamodules.spec import Array
from ..datamodules.steps import Steps, between
from ..errors import require
from .loss import unroll

if TYPE_CHECKING:
    from .agent import Agent


class Inspection(NamedTuple):
    """A row for each of T observations."""

    q_values: Tensor  # [T, 2, arms, actions] extrinsic, then intrinsic, in the network's rescaled units
    embedding: Tensor  # [T, E]
    bonus: Tensor  # [T] the intrinsic reward for reaching the observation, and 0 for the first


def inspect_episode(
    agent: Agent,
    env: gym.Env[Any, Any],
    observations: Sequence[Any],
    actions: Sequence[Any],
    rewards: Sequence[float],
    infos: Sequence[dict[str, Any]] = (),
) -> Inspection:
    """From an episode's first observations in `env`, and the actions and rewards between them.

    `infos`, one for each observation, are read for their action masks.
    """
    packed = PackedEnv(env, agent.spec.packing)
    require(
        packed.env_spec.parts == agent.spec.parts, "the agent was trained on other observations than this environment's"
    )
    require(len(observations) == len(actions) + 1 == len(rewards) + 1, "give one action and one reward for each step")
    policy, steps = agent.make_policy(1, with_novelty=True), list[Steps[Array]]()
    indices = [0, *map(packed.index, actions)]
    for observation, action, reward, info in zip(
        observations, indices, [0, *rewards], infos or [{}] * len(indices), strict=True
    ):
        row = packed.pack(observation, info), action, np.float32(reward), np.float32(0), not steps, False
        step = Steps(*(np.array([value]) for value in row))
        steps.append(step._replace(novelty=policy(step, np.zeros(1, np.int64))[1]))
    return inspect_steps(agent, steps, np.zeros((1, agent.state_size)))


@torch.no_grad()
def inspect_steps(agent: Agent, played: Sequence[Steps[Array]], state: Array) -> Inspection:
    """From consecutive steps of one environment, and the recurrent state before them."""
    fields = zip(*played, played[-1], strict=True)  # one more, so that even a single observation has a transition
    steps = Steps(*(torch.from_numpy(np.stack(field, axis=1)).to(agent.device) for field in fields))
    steps.first[:, -1] = True
    rollout, q, _ = unroll(agent, steps, torch.tensor(state, dtype=torch.float32, device=agent.device))
    if agent.reward.embedding_mean.any():  # a few steps are no sample of what training centres its targets on
        rollout = rollout._replace(target_mean=agent.reward.embedding_mean)
    bonus = agent.reward(between(steps, 1), agent.lifelong(rollout) if agent.lifelong else None).intrinsic
    return Inspection(q[0, :-1], rollout.embedding[0, :-1], functional.pad(bonus[0, :-1], (1, 0)))
