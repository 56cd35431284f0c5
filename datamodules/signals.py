"""The signals that ask a run to save and stop: Ctrl-C, a scheduler's kill, and SLURM's warning."""

import signal

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


def ignore_stop_signals() -> None:
    """For workers: they get the signal too, but must serve until the run has saved and closes them."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
