"""Ending the whole job, with one clear line, when one of its ranks dies."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lightning.pytorch import Trainer

from ..errors import RunError

MESSAGE = "another rank has died; its own error, if it had one, is above"


@contextmanager
def ending_with_the_other_ranks(trainer: Trainer) -> Iterator[None]:
    # Lightning's watchdog may kill this rank before it can say why, and gives its own reason only at this level.
    logging.getLogger("lightning.fabric.strategies.launchers.subprocess_script").setLevel(logging.INFO)
    finished = threading.Event()
    if not trainer.is_global_zero:
        # Lightning's first rank watches the others, but nothing watches it, and NCCL would wait half an hour.
        threading.Thread(target=_exit_after, args=(os.getppid(), finished), daemon=True).start()
    try:
        yield
    except RuntimeError as error:
        if trainer.world_size > 1 and "gloo/transport" in str(error):
            raise RunError(MESSAGE) from None
        raise
    finally:
        finished.set()


def _exit_after(parent: int, finished: threading.Event) -> None:
    while not finished.wait(1):
        if os.getppid() != parent:
            print(f"explore57: stopped: {MESSAGE}", file=sys.stderr, flush=True)
            os._exit(1)
