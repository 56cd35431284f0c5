"""What ale-py's vector environment lacks: a screen in colour, the RAM, game modes, pausing, and a plain interface."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import ALEInterface, roms
from ale_py.vector_env import AtariVectorEnv
from PIL import Image

from ..spec import Array
from .rooms import ROOM_BYTES
from .vector import STAND_BY


class TwinCamera:
    """A second emulator with the same seed and actions, which therefore plays the same episode."""

    def __init__(self, game: str, seed: int, protocol: dict[str, Any]) -> None:
        self._emulator = ALEInterface()
        self._emulator.setInt("random_seed", seed)
        self._emulator.setFloat("repeat_action_probability", protocol["repeat_action_probability"])
        self._emulator.loadROM(str(roms.get_rom_path(game)))
        self._emulator.reset_game()
        is_full = protocol["full_action_space"]
        self._actions = self._emulator.getLegalActionSet() if is_full else self._emulator.getMinimalActionSet()
        self._frameskip = protocol["frameskip"]
        self._room_byte = ROOM_BYTES[game] if game == "montezuma_revenge" else None  # the map is of its pyramid

    def follow(self, action: int) -> None:
        for _ in range(self._frameskip):
            self._emulator.act(self._actions[action])

    def picture(self) -> Array:
        return self._emulator.getScreenRGB()

    def room(self) -> int | None:
        return None if self._room_byte is None else int(self._emulator.getRAM()[self._room_byte])


class SingleAtari(gym.Wrapper[Array, int, Any, Any]):
    """The protocol around ale-py's single environment. Gymnasium's AtariPreprocessing has no RAM, and needs OpenCV."""

    EMULATOR = ("mode", "difficulty", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode")

    def __init__(self, name: str, protocol: dict[str, Any], **more: Any) -> None:
        settings = {key: protocol[key] for key in self.EMULATOR if key in protocol}
        super().__init__(gym.make(name, obs_type="ram", frameskip=1, disable_env_checker=True, **settings, **more))
        self._protocol, self._shows_ram = protocol, protocol.get("obs_type") == "ram"
        self._screen = self.get_wrapper_attr("ale").getScreenGrayscale
        if not self._shows_ram:
            self.observation_space = gym.spaces.Box(0, 255, (protocol["img_height"], protocol["img_width"]), np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        ram, _ = self.env.reset(seed=seed)
        for _ in range(self.np_random.integers(max(self._protocol["noop_max"], 1))):
            ram = self.env.step(0)[0]
        return ram if self._shows_ram else self._shrunk([self._screen()]), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        total, screens = 0.0, []
        for frames_left in reversed(range(self._protocol["frameskip"])):
            ram, reward, terminated, truncated, _ = self.env.step(action)
            total += float(reward)
            if not self._shows_ram and (frames_left < 2 or terminated or truncated):
                screens.append(self._screen())
            if terminated or truncated:
                break
        return ram if self._shows_ram else self._shrunk(screens), total, terminated, truncated, {}

    def _shrunk(self, screens: list[Array]) -> Array:
        size = self._protocol["img_width"], self._protocol["img_height"]
        return np.asarray(Image.fromarray(np.maximum.reduce(screens)).resize(size, Image.Resampling.BOX))


class SeparateEmulators(gym.vector.VectorEnv[Array, Array, Array]):
    """Vectors of one game each, side by side. Unlike the games of one vector, they can stand by."""

    def __init__(self, games: Sequence[AtariVectorEnv]) -> None:
        self._games, self.num_envs = games, len(games)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        with ThreadPoolExecutor() as pool:  # seeding loads the game again, outside Python's lock
            starts = pool.map(lambda game, own: game.reset(seed=int(own))[0], self._games, seed)
        self._frames = np.concatenate(list(starts))
        return self._frames, {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        playing = np.flatnonzero(actions != STAND_BY).tolist()
        for env in playing:
            self._games[env].send(actions[env : env + 1])
        frames, rewards = self._frames.copy(), np.zeros(self.num_envs)
        terminal, truncated = np.zeros((2, self.num_envs), bool)
        for env in playing:
            (frames[env],), (rewards[env],), (terminal[env],), (truncated[env],), _ = self._games[env].recv()
        return frames, rewards, terminal, truncated, {}

    def close_extras(self, **_: Any) -> None:
        for game in self._games:
            game.close()


class PlainAtari(gym.Env[Array, int]):
    """A vector of one game as a plain environment, with the very frames that training saw."""

    def __init__(self, vector: AtariVectorEnv) -> None:
        self._vector = vector
        self.observation_space = gym.spaces.Box(
            0, 255, np.shape(vector.single_observation_space.sample())[1:], np.uint8
        )
        self.action_space = vector.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        return self._vector.reset(seed=seed)[0][0, 0], {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):  # the emulator would hang
            raise ValueError(f"{action} is outside {self.action_space}")
        frames, reward, terminated, truncated, _ = self._vector.step(np.array([action]))
        return frames[0, 0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self._vector.close()
