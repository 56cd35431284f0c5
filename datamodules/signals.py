"""The signals that ask a run to save and stop, and the waits that they may cut short."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Ctrl-C, a scheduler's kill, SLURM's warning, and a closed terminal
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGHUP") if hasattr(signal, name)]
open_waits: list[float] = []  # when each began


class Abandoned(BaseException):
    """Ends a wait for environments that outlasts a stop signal. An environment's `except Exception` lets it pass."""


@contextmanager
def waiting_for_environments() -> Iterator[None]:
    """In here the agent's state is whole, so the signal handler may raise `Abandoned`."""
    open_waits.append(time.monotonic())
    try:
        yield
    finally:
        open_waits.pop()


def stop_signals_to_handle() -> list[signal.Signals]:
    """Under `nohup`, a closed terminal stops nothing."""
    return [number for number in STOP_SIGNALS if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]


def ignore_stop_signals() -> None:
    """For workers: they get the signal too, but must serve until the run has saved and closes them."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
