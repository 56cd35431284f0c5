"""One episode from the agent's point of view, a window at a time, so that memory stays bounded."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from ...datamodules.envs.vector import Camera
from ...datamodules.module import TEST, IterableDataModule
from ...datamodules.rollout import Actor, draw_seeds
from ...datamodules.spec import Array
from ...datamodules.steps import Steps
from ...modules.agent import Agent
from ...modules.functional.retrace import select
from ...modules.inspection import inspect_steps
from .maps import write_map
from .painter import Moment, Painter, fitted
from .video import video_writer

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
    rng, painter = data.rng(TEST), Painter(arm)
    with video_writer(video) as write:
        envs, camera = data.task.make_filmed(*draw_seeds(rng, 1))
        with closing(envs):
            actor = data.evaluator(envs, arm, rng, with_novelty=True)
            for moment in islice(_moments(agent, actor, camera, arm), max_steps and max_steps + 1):
                write(painter.paint(moment))
                rooms.update([] if moment.room is None else [moment.room])
    if map_file:
        write_map(map_file, visits=visits, rooms=rooms)
    return moment


def _moments(agent: Agent, actor: Actor, camera: Camera, arm: int) -> Iterator[Moment]:
    steps: list[Steps[Array]] = []
    shots, states, is_over, shown = [], [], False, 0
    while not is_over:
        while len(steps) <= WINDOW and not is_over:
            is_over = bool(actor.timestep.last[0])
            shots.append((fitted(camera.picture()), camera.room(), int(actor.lengths[0]), float(actor.scores[0])))
            states.append(actor.policy.recurrent_state())
            steps.append(actor.step()[0])
            camera.follow(int(actor.action[0]))
        q, _, bonus = inspect_steps(agent, steps, states[0])
        best = select(q[None], agent.targets.mixed(q[None])[:, :, arm].argmax(-1))[0, ..., arm]
        signals = zip(
            shots, bonus.tolist(), best[:, 0].tolist(), (agent.targets.betas[arm] * best[:, 1]).tolist(), strict=True
        )
        yield from (Moment(*shot, *values) for shot, *values in islice(signals, shown, None))
        steps, shots, states, shown = steps[-1:], shots[-1:], states[-1:], 1  # the last step starts the next window
