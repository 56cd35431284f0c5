"""How a rank spreads its environments over collectors and threads."""

from typing import NamedTuple

DEFAULT_ENVS = 16
EMULATORS_PER_CORE = 8
EMULATOR_RANGE = (32, 256)  # each takes a tenth of a second to load
GPU_COLLECTORS = 4
CPU_ENVS_PER_COLLECTOR = 16  # with fewer, reading the weights costs more than using them


class Layout(NamedTuple):
    num_envs: int
    collectors: int
    threads: int  # for each collector's emulators and products


def choose_layout(num_envs: int | None, *, is_emulator: bool, is_on_gpu: bool, cores: int) -> Layout:
    """Only the emulator runs outside Python's lock, so only it gains by several collectors."""
    if not is_emulator:
        return Layout(num_envs or DEFAULT_ENVS, collectors=1, threads=cores)
    fewest, most = EMULATOR_RANGE
    num_envs = num_envs or min(max(EMULATORS_PER_CORE * cores, fewest), most)
    if is_on_gpu:
        # Each may use all cores, so that the others fill them while it waits for the GPU or for a reset.
        return Layout(num_envs, min(num_envs, GPU_COLLECTORS), threads=cores)
    collectors = max(1, min(cores, num_envs // CPU_ENVS_PER_COLLECTOR))
    return Layout(num_envs, collectors, threads=cores // collectors)
