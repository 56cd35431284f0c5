"""Small environments with known answers. Runs name them as `toy_envs:Id`, like a user's own."""

import ctypes
import itertools
import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Counts 0, 1, ... `length` and ends, paying `reward` a step. With `hidden`, it always shows 0."""

    def __init__(self, length=3, reward=1.0, truncates=False, hidden=False, length_by_rank=None):
        self.length = length_by_rank[int(os.environ.get("LOCAL_RANK", 0))] if length_by_rank else length
        self.reward, self.truncates, self.hidden = reward, truncates, hidden
        self.observation_space = spaces.Discrete(max(length_by_rank or [length]) + 1)
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        ends = self.count == self.length
        return 0 if self.hidden else self.count, self.reward, ends and not self.truncates, ends and self.truncates, {}


class Seasons(Counter):
    """Pays by how many were made before it, whatever is done: up to 6, then from 0 again."""

    made = itertools.count()

    def __init__(self):
        super().__init__(reward=next(self.made) % 7)


class Ring(Counter):
    """Goes round `size` states whatever is done, and ends after `laps`."""

    def __init__(self, size=40, laps=2):
        super().__init__(size * laps, reward=0.0)
        self.observation_space = spaces.Discrete(size)

    def step(self, action):
        count, *rest = super().step(action)
        return count % self.observation_space.n, *rest


class Screen(Counter):
    """A dot crosses 8 pixels twice: in the first row for `plain_episodes`, and after that in the second."""

    def __init__(self, plain_episodes):
        super().__init__(16, reward=0.0)
        self.observation_space = spaces.Box(0, 255, (36, 36, 1), np.uint8)
        self.plain_episodes = plain_episodes

    def reset(self, *, seed=None, options=None):
        self.plain_episodes -= 1
        return self.draw(super().reset(seed=seed)[0]), {}

    def step(self, action):
        count, *rest = super().step(action)
        return self.draw(count % 8), *rest

    def draw(self, place):
        frame = np.zeros(self.observation_space.shape, np.uint8)
        frame[int(self.plain_episodes < 0), place] = 255
        return frame


class TMaze(Counter):
    """Shows a cue, then a corridor, then a junction. It pays for the action that the cue named."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(2)
        return self.cue, {}

    def step(self, action):
        count, _, ends, *rest = super().step(action)
        return 2 + (count == self.length - 1), float(ends and action == self.cue), ends, *rest


class Corridor(gym.Env):
    """Walk right to the end. Its actions are -1 and 0, not 0 and 1."""

    def __init__(self, length):
        self.length = length
        self.observation_space = spaces.Box(0, length, (1,), np.float64)
        self.action_space = spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return np.zeros(1), {}

    def step(self, action):
        assert action in self.action_space
        self.position = max(0, self.position + (1 if action == 0 else -1))
        arrived = self.position == self.length
        return np.array([self.position], float), float(arrived), arrived, False, {}


SPACES = {
    "grey": spaces.Box(0, 255, (84, 84), np.uint8),
    "channels_last": spaces.Box(0, 255, (84, 84, 4), np.uint8),
    "channels_first": spaces.Box(0, 255, (4, 84, 84), np.uint8),
    "screen": spaces.Box(0, 255, (210, 160, 3), np.uint8),
    "float_image": spaces.Box(0, 1, (3, 40, 40), np.float32),
    "grid": spaces.Box(-1, 4, (5, 6), np.int64),
    "unbounded": spaces.Box(-np.inf, np.inf, (5,), np.float64),
    "scalar": spaces.Box(-1, 1, (), np.float32),
    "discrete": spaces.Discrete(300, start=-5),
    "multi_discrete": spaces.MultiDiscrete([[3, 4], [5, 2]]),
    "multi_binary": spaces.MultiBinary(6),
    "tuple": spaces.Tuple([spaces.Discrete(3), spaces.Box(-2, 2, (3,))]),
    "dict": spaces.Dict(
        image=spaces.Box(0, 255, (37, 41, 1), np.uint8),
        inner=spaces.Dict(flag=spaces.Discrete(2), speed=spaces.Box(0, np.inf, (2,))),
    ),
    "text": spaces.Text(5),
}


class Noise(gym.Env):
    """Random observations from one of SPACES."""

    def __init__(self, space):
        self.observation_space = SPACES[space]
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), float(action == 1), self.np_random.random() < 0.2, False, {}


class Faulty(Corridor):
    """Fails in the given way once it has made `after` steps."""

    def __init__(self, fault, after, rank=None):
        super().__init__(3)
        self.fault, self.steps_left = fault if rank in (None, int(os.environ.get("LOCAL_RANK", 0))) else None, after

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.steps_left -= 1
        fault = self.fault if self.steps_left < 0 else None
        if fault == "raise":
            raise ZeroDivisionError("the simulator broke")
        if fault in ("hang", "deadlock"):
            Path("hangs").touch()
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2):  # no signal ends the second wait for a mutex
                time.sleep(3600) if fault == "hang" else ctypes.CDLL(None).pthread_mutex_lock(mutex)
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "nan_observation":
            observation[0] = np.nan
        return observation, {"nan_reward": np.nan, "huge_reward": 3e38}.get(fault, reward), *rest


class Edited(Noise):
    """Its spaces are whatever the variable SPACES says just now."""

    def __init__(self):
        self.observation_space, self.action_space = eval(os.environ["SPACES"], vars(spaces) | {"np": np})


class Unbounded(Counter):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Box(-np.inf, np.inf, (2,))


for env_class in (Edited, Unbounded, Counter, Seasons, Ring, Screen, TMaze, Corridor, Noise, Faulty):
    limit = 20 if env_class is Corridor else None
    gym.register(f"{env_class.__name__}-v0", env_class, max_episode_steps=limit, reward_threshold=1)
