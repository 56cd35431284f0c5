"""Environments with the habits of real ones. Runs name them as `wild_envs:Id`."""

import random
import threading
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers


class Quiz(gym.Env):
    """Shows one of two observations, pays 1 for the action at the same index, and ends."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, space=None, questions=(0, 1), action_space=None, answers=(0, 1), render_mode=None):
        self.observation_space, self.action_space = space or spaces.Discrete(2), action_space or spaces.Discrete(2)
        self.questions, self.answers, self.render_mode = questions, answers, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.index = self.np_random.integers(2)
        return self.questions[self.index], {}

    def step(self, action):
        assert action in self.action_space
        return self.questions[self.index], float(np.array_equal(action, self.answers[self.index])), True, False, {}

    def render(self):
        return np.full((8, 8, 3), 0.5)


class Errand(gym.Env):
    """Pays `pay` for each of four steps. `last` joins the last step's info."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)

    def __init__(self, pay=2.5, last=None):
        self.pay, self.last = pay, last or {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        info = {"bag": {"coins": np.int8(self.time)}, "note": "text", "map": np.eye(2), "odd/key?": np.nan}
        return self.time, self.pay, self.time == 4, False, info | (self.last if self.time == 4 else {})


class Lottery(Errand):
    """Its pay comes from the global generators."""

    def __init__(self):
        super().__init__()
        self.bias = np.random.rand()  # noqa: NPY002

    def step(self, action):
        self.pay = self.bias + np.random.randn() + random.random()  # noqa: NPY002
        return super().step(action)


class Slow(Errand):
    def step(self, action):
        time.sleep(0.004)
        return super().step(action)


class Locked(Errand):
    """Raises, in its 20th episode, an exception that cannot be pickled."""

    episodes = 0

    def step(self, action):
        self.episodes += self.time == 0
        if self.episodes == 20:
            raise OSError("the line is down", threading.Lock())
        return super().step(action)


class Rules(Errand):
    """Two of five actions are legal at a time. `style` says where it tells which."""

    action_space = spaces.Discrete(5, start=1)

    def __init__(self, style="info"):
        super().__init__()
        self.style = style
        if style == "method":
            self.action_masks = lambda: self.mask.tolist()
        if style == "observation":
            self.observation_space = spaces.Dict(time=spaces.Discrete(5), action_mask=spaces.MultiBinary(5))

    def reset(self, *, seed=None, options=None):
        return self.announce(super().reset(seed=seed)[0])

    def step(self, action):
        assert self.mask[action - 1], "an illegal action"
        observation, *rest, _ = super().step(action)
        observation, info = self.announce(observation)
        return observation, *rest, info

    def announce(self, time):
        self.mask = self.np_random.permutation(np.int8([1, 1, 0, 0, 0])) * (time < 4)
        told = {"action_mask": self.mask}
        return {"time": time} | told if self.style == "observation" else time, told if self.style == "info" else {}


class Robot(Quiz):
    """There is only one."""

    is_on = False

    def __init__(self, **options):
        if Robot.is_on:
            raise OSError("the robot is in use")
        Robot.is_on = True
        super().__init__(**options)

    def close(self):
        Robot.is_on = False


def _quiz(space, *values):
    return lambda **options: Quiz(space, [np.full(space.shape, value) for value in values], **options)


SHARED = Quiz()
MAKERS = {
    **{kind.__name__: kind for kind in (Quiz, Errand, Lottery, Slow, Locked, Rules, Robot)},
    "Shared": lambda: SHARED,
    "Shares": _quiz(spaces.Box(0, 255, (36, 36, 3), np.uint8), 0.2, 0.7),
    "Overflow": _quiz(spaces.Box(0, 100, (1,), np.int64), 0, 256),
    "Huge": _quiz(spaces.Box(-np.inf, np.inf, (1,), np.float64), 1e300, 1e300),
    "Turned": lambda: Quiz(spaces.Box(0, 1, (2, 3)), [np.zeros((3, 2))] * 2),
    "Offset": _quiz(spaces.Box(0, 200, (1,)), np.float32(90), np.float32(110)),
    "Glyphs": _quiz(spaces.Box(0, 5976, (5, 6), np.int16), 2378, 2379),
    "Planes": _quiz(spaces.Box(0, 1, (5, 5, 4), bool), False, True),
    "Cinema": _quiz(spaces.Box(0, 255, (1080, 1920, 3), np.uint8), 0, 1),
    "Levers": lambda: Quiz(action_space=spaces.MultiDiscrete([2, 3], start=[1, -1]), answers=([1, 1], [2, -1])),
    "Throttle": lambda: Quiz(action_space=spaces.Box(-2, 2, (1,)), answers=([-2], [2])),
    "Limbs": lambda: Quiz(action_space=spaces.Box(-1, 1, (7,))),
    "Boxed": lambda: Errand(pay=np.array([1.0])),
    "Objectives": lambda: Errand(pay=np.ones(2)),
    "Scaled": lambda: wrappers.NormalizeReward(wrappers.ClipReward(Errand(), 0, 1)),
}
for name, make in MAKERS.items():
    gym.register(f"{name}-v0", make)
gym.register("Par-v0", Errand, reward_threshold=10)


def register_arcade():
    gym.register("Arcade/Quiz-v0", Quiz)
