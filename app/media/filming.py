"""One episode from the agent's point of view, a window at a time, so that memory stays bounded."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ...datamodules.actor import Actor
from ...datamodules.batch import Batch
from ...datamodules.envs.vector import Camera
from ...datamodules.module import IterableDataModule
from ...modules.agent import Agent
from .maps import write_map
from .painter import Moment, Painter, fitted
from .video import video_writer

ENVS = 4  # one is filmed; a world model's error is relative to a batch, so it needs company
WINDOW = 64


def film(
    agent: Agent,
    data: IterableDataModule,
    arm: int,
    *,
    video: Path,
    max_steps: int | None,
    map_file: Path | None,
    visits: Path,
) -> Moment:
    """Returns the last moment."""
    rooms: Counter[int] = Counter()
    with video_writer(video) as write:
        actor, camera = data.filmed_actor(ENVS, arm)
        with closing(actor.envs):
            painter = Painter(arm)
            for moment in islice(_moments(agent, actor, camera, arm), max_steps and max_steps + 1):
                write(painter.paint(moment))
                rooms.update([] if moment.room is None else [moment.room])
    if map_file:
        write_map(map_file, visits=visits, rooms=rooms)
    return moment


def _moments(agent: Agent, actor: Actor, camera: Camera, arm: int) -> Iterator[Moment]:
    steps: list[dict[str, np.ndarray]] = []
    shots, states, is_over = [], [], False
    while True:
        while len(steps) <= WINDOW and not is_over:
            now, episode, is_over = actor.timestep, actor.episode(0), bool(actor.timestep.last[0])
            shots.append((fitted(camera.picture()), camera.room(), episode.length, episode.score))
            states.append(actor.policy.recurrent_state())
            step = {"observation": now.observation.copy(), "action": actor.action, "first": now.first}
            steps.append(step | {"reward": now.reward, "terminal": now.terminal, "novelty": actor.step()})
            if not is_over:
                camera.follow(int(actor.action[0]))
        bonus, terms = agent.explain(_batch(steps, states[0], agent.device), arm)
        if shots[0][2] == 0:
            yield Moment(*shots[0], 0.0, *terms[0, 0].tolist())
        for shot, curiosity, values in zip(shots[1:], bonus[0].tolist(), terms[0, 1:].tolist(), strict=True):
            yield Moment(*shot, curiosity, *values)
        if is_over:
            return
        steps, shots, states = steps[-1:], shots[-1:], states[-1:]


def _batch(steps: list[dict[str, np.ndarray]], state: np.ndarray, device: torch.device) -> Batch:
    fields = {name: torch.from_numpy(np.stack([step[name] for step in steps], axis=1)) for name in steps[0]}
    fields |= {name: fields[name].float() for name in ("reward", "novelty")} | {"state": torch.tensor(state).float()}
    only_for_learning = torch.empty(0, 0)
    return Batch(*(fields.get(name, only_for_learning).to(device) for name in Batch._fields))
