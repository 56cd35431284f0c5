"""The sizes of a run. Those that affect learning follow from the settings and the number of ranks, never from cores."""

import math

from ..errors import require
from .memory import Footprint, require_fit, spare_bytes
from .ranks import Ranks
from .settings import DataSettings
from .spec import EnvSpec
from .steps import SCALARS

DEFAULT_ENVS = 16
MIN_EMULATORS, MAX_EMULATORS = 32, 256  # more act faster, but each takes a tenth of a second to load
STEPS_PER_EMULATOR = 27_000  # each should have time for the longest episode
MIN_EMULATORS_PER_COLLECTOR = 16  # with fewer, reading the weights costs more than using them
GPU_COLLECTORS = 4


class Plan:
    """Building it refuses sizes that cannot work."""

    def __init__(
        self, settings: DataSettings, ranks: Ranks, spec: EnvSpec, agent: Footprint, is_emulator: bool
    ) -> None:
        self.settings, self.ranks = settings, ranks
        emulators = min(max(settings.steps // (STEPS_PER_EMULATOR * ranks.count), MIN_EMULATORS), MAX_EMULATORS)
        self.num_envs = settings.num_envs or (emulators if is_emulator else DEFAULT_ENVS)
        self.total_envs = self.num_envs * ranks.count
        self.steps_per_round = self.total_envs * settings.period
        self.updates_per_step = settings.replay_ratio / (settings.batch_size * settings.sequence_length * ranks.count)

        # These change only the speed. Only the emulator runs outside Python's lock, so only it gains by threads.
        self.collectors, self.collector_threads = 1, ranks.cores
        if is_emulator and ranks.device.type == "cuda":  # each may use all cores, while the others wait for the GPU
            self.collectors = min(self.num_envs, GPU_COLLECTORS)
        elif is_emulator:
            self.collectors = max(1, min(ranks.cores, self.num_envs // MIN_EMULATORS_PER_COLLECTOR))
            self.collector_threads = ranks.cores // self.collectors

        smallest = self.steps_per_round * math.ceil(settings.window_length / settings.period)
        require(
            settings.capacity >= smallest,
            f"capacity must be at least {smallest}, to hold a sequence of each of {self.total_envs} environments",
        )
        spare = spare_bytes(ranks.on_this_node)
        self.replay_bytes = spare * ranks.count
        bytes_per_step = SCALARS.itemsize + 2 * agent.state_size / settings.period
        require_fit("capacity", settings.capacity, bytes_per_step, self.replay_bytes)
        on_host = ranks.device.type == "cpu"  # a GPU's own memory is not checked
        self.sequence_bytes = settings.window_length * (2 * spec.observation_bytes + on_host * agent.step_bytes)
        self.fixed_bytes = on_host * agent.fixed_bytes + 2 * self.num_envs * settings.period * spec.observation_bytes
        require_fit("batch_size", settings.batch_size, self.sequence_bytes, max(0, spare - self.fixed_bytes))
