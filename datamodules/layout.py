"""How a rank spreads its environments over collectors and threads."""

from typing import NamedTuple

DEFAULT_ENVS = 16
EMULATORS_PER_CORE = 64  # they share the cost of one call of the network
LEAST_EMULATORS_PER_COLLECTOR = 16
MAX_EMULATORS = 256  # each takes a tenth of a second to load
GPU_COLLECTORS = 4


class Layout(NamedTuple):
    num_envs: int
    collectors: int
    threads: int  # for each collector's emulators and products


def choose_layout(num_envs: int | None, *, is_emulator: bool, is_on_gpu: bool, cores: int) -> Layout:
    """Only the emulator runs outside Python's lock, so only it gains by several collectors."""
    if not is_emulator:
        return Layout(num_envs or DEFAULT_ENVS, collectors=1, threads=cores)
    num_envs = num_envs or min(EMULATORS_PER_CORE * cores, MAX_EMULATORS)
    if is_on_gpu:
        # Each may use all cores, so that the others fill them while it waits for the GPU or for a reset.
        return Layout(num_envs, min(num_envs, GPU_COLLECTORS), threads=cores)
    collectors = max(1, min(cores, num_envs // LEAST_EMULATORS_PER_COLLECTOR))
    return Layout(num_envs, collectors, threads=cores // collectors)
