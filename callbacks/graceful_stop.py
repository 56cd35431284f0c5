"""Turning a signal to any rank into an orderly stop of all ranks."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
from lightning.pytorch import Callback, LightningModule, Trainer

from ..datamodules.signals import STOP_SIGNALS, Abandoned, open_waits, stop_signals_to_handle
from .base import callbacks_of, data_of

PATIENCE_SECONDS = 5  # that environments get after a signal, before their round is given up


class GracefulStop(Callback):
    """Replaces Lightning's handlers, which exit without saving or leave the other ranks waiting."""

    def __init__(self) -> None:
        self.signal = 0  # the one that all ranks have agreed to stop for
        self.received = 0
        self._is_overdue = False

    @contextmanager
    def listening(self, trainer: Trainer, rescue: Callable[[], None]) -> Iterator[None]:
        """Around `trainer.fit`. Another thread calls `rescue` and exits, if an environment hangs in native code."""
        replaced = {number: signal.signal(number, self._receive) for number in stop_signals_to_handle()}
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        earlier, done = signal.set_wakeup_fd(writer, warn_on_full_buffer=False), threading.Event()
        watchdog = threading.Thread(target=self._watch, args=(trainer, reader, done, rescue), daemon=True)
        watchdog.start()
        try:
            yield
        finally:
            done.set()
            signal.set_wakeup_fd(earlier)
            os.write(writer, b"\0")
            watchdog.join()
            for number, handler in replaced.items():
                signal.signal(number, handler)
            os.close(reader)
            os.close(writer)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        signal.signal(signal.SIGTERM, self._receive)  # Lightning has just put its own in front

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.poll(trainer)

    def poll(self, trainer: Trainer) -> bool:
        """Whether to stop. All ranks call it together."""
        counts = data_of(trainer).ranks.totals(*(self.received == number for number in STOP_SIGNALS))
        self.signal = next((int(number) for number, count in zip(STOP_SIGNALS, counts, strict=True) if count), 0)
        trainer.should_stop |= bool(self.signal)
        return bool(self.signal)

    def _receive(self, number: int, frame: object) -> None:
        self.received = number
        if self._is_overdue and open_waits:
            raise Abandoned

    def _watch(self, trainer: Trainer, reader: int, done: threading.Event, rescue: Callable[[], None]) -> None:
        """It hears a signal even while the main thread is in native code, such as a wait for another rank."""
        while (number := os.read(reader, 1)[0]) not in STOP_SIGNALS:
            if done.is_set():
                return
        if done.wait(PATIENCE_SECONDS):
            return
        if trainer.strategy.launcher:
            trainer.strategy.launcher.kill(number)  # passes it on to the ranks that this one has started
        self._is_overdue, overdue_since = True, time.monotonic()
        while not done.wait(0.5):
            signal.pthread_kill(threading.main_thread().ident or 0, number)
            if any(time.monotonic() - max(start, overdue_since) > PATIENCE_SECONDS for start in open_waits):
                try:
                    rescue()
                finally:
                    for child in psutil.Process().children():
                        child.kill()
                    os._exit(128 + number)


def is_interrupted(trainer: Trainer) -> bool:
    """For long work inside a callback. All ranks call it together."""
    return any(callback.poll(trainer) for callback in callbacks_of(trainer) if isinstance(callback, GracefulStop))
