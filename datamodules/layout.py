"""How a rank spreads its environments over collectors and threads."""

from typing import NamedTuple

DEFAULT_ENVS = 16
LEAST_EMULATORS_PER_CORE = 16  # with fewer, reading the weights costs more than using them
MOST_EMULATORS_PER_CORE = 128
STEPS_PER_EMULATOR = 27_000  # more emulators act faster, but each should have time for the longest episode
MAX_EMULATORS = 256  # each takes a tenth of a second to load
GPU_COLLECTORS = 4


class Layout(NamedTuple):
    num_envs: int
    collectors: int
    threads: int  # for each collector's emulators and products


def choose_layout(num_envs: int | None, *, steps: int, is_emulator: bool, is_on_gpu: bool, cores: int) -> Layout:
    """Only the emulator runs outside Python's lock, so only it gains by several collectors."""
    if not is_emulator:
        return Layout(num_envs or DEFAULT_ENVS, collectors=1, threads=cores)
    per_core = min(max(steps // (STEPS_PER_EMULATOR * cores), LEAST_EMULATORS_PER_CORE), MOST_EMULATORS_PER_CORE)
    num_envs = num_envs or min(per_core * cores, MAX_EMULATORS)
    if is_on_gpu:
        # Each may use all cores, so that the others fill them while it waits for the GPU or for a reset.
        return Layout(num_envs, min(num_envs, GPU_COLLECTORS), threads=cores)
    collectors = max(1, min(cores, num_envs // LEAST_EMULATORS_PER_CORE))
    return Layout(num_envs, collectors, threads=cores // collectors)
