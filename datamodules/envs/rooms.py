"""The rooms that an agent finds in an Atari game. They are read from RAM, for measuring only: it never sees them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym

from ...errors import require

ROOM_BYTES = {"montezuma_revenge": 3, "venture": 90}  # as annotated by Anand et al., 2019


class Rooms(gym.Wrapper[Any, Any, Any, Any]):
    """At an episode's end, its `info` has the number of `rooms`, and the `room_steps` spent in each."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.game: str = getattr(env.unwrapped.spec, "kwargs", {}).get("game", "")
        require(self.game in ROOM_BYTES, "it knows the rooms of ALE/MontezumaRevenge-v5 and ALE/Venture-v5 only")
        self.ram = self.get_wrapper_attr("ale").getRAM
        self._steps: Counter[int] = Counter()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._steps.clear()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps[int(self.ram()[ROOM_BYTES[self.game]])] += 1
        if terminated or truncated:
            info = info | {"rooms": len(self._steps), "room_steps": dict(self._steps)}
        return observation, reward, terminated, truncated, info


def rooms_found(infos: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """From `InfoSums`: how many rooms were reached, and each one's share of the steps. Empty without `Rooms`."""
    steps = {name.partition("/")[2]: total for name, (total, _) in infos.items() if name.startswith("room_steps/")}
    shares = {f"room_share/{room}": count / sum(steps.values()) for room, count in steps.items() if count}
    return {"rooms": len(shares), **shares} if shares else {}
