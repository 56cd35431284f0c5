"""Callbacks that tests hand to the command by `class_path`, and changes that they make to its process."""

import itertools
import json
import os
import signal
from functools import partial
from pathlib import Path

import torch
from lightning.pytorch import Callback

from explore57.callbacks import graceful_stop, mlflow_tracking
from explore57.callbacks.metrics_file import MetricsFile
from explore57.datamodules.envs.vector import Environments
from explore57.datamodules.rounds import Rounds


class DumpRank(Callback):
    def on_train_start(self, trainer, pl_module):
        self.noise = torch.rand(3).tolist()

    def on_train_end(self, trainer, pl_module):
        data = trainer.datamodule
        state = {
            "weights": pl_module.state_dict(),
            "observations": list(data.rounds.replay.chunks_from(0).observations),
            "epsilon": data.rounds.collectors[0].actor.dither.epsilon.tolist(),
            "bandit": data.bandit.history,
            "progress": (data.plan.num_envs, data.env_steps, trainer.global_step),
            "hardware": (data.ranks.cores, data.plan.collectors, torch.get_num_threads()),
            "noise": self.noise,
        }
        torch.save(state, f"rank{trainer.global_rank}.pt")


class LogsItsOwn(Callback):
    """Logs the run's step count in the ways that Lightning offers, so that each point says where it belongs."""

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        assert len(batch.steps.reward) == trainer.datamodule.settings.batch_size
        pl_module.log("mine/batch", float(trainer.datamodule.env_steps))

    def on_train_epoch_end(self, trainer, pl_module):
        self.log("mine/round", float(trainer.datamodule.env_steps), sync_dist=True)

    def on_validation_epoch_end(self, trainer, pl_module):
        self.log("mine/evaluation", float(trainer.datamodule.env_steps), sync_dist=True)


class Peak(Callback):
    """Logs `mine/peak` with each evaluation. It is highest at step `at`."""

    def __init__(self, at: int):
        self.at = at

    def on_validation_epoch_end(self, trainer, pl_module):
        self.log("mine/peak", -float(abs(trainer.datamodule.env_steps - self.at)), sync_dist=True)


class CountCollectives(Callback):
    """Writes down each different list of collectives that an update has called from Python."""

    def on_train_start(self, trainer, pl_module):
        self.calls, self.seen = [], set()
        for name in ("all_reduce", "barrier", "all_gather_object"):
            setattr(torch.distributed, name, partial(self.count, name, getattr(torch.distributed, name)))

    def count(self, name, collective, *args, **kwargs):
        self.calls.append(name)
        return collective(*args, **kwargs)

    def on_train_batch_start(self, *_):
        self.calls = []

    def on_train_batch_end(self, *_):
        self.seen.add(tuple(self.calls))

    def on_train_end(self, trainer, pl_module):
        if trainer.is_global_zero:
            Path("collectives.json").write_text(json.dumps(list(self.seen)))


class OddNames(Callback):
    def on_validation_end(self, trainer, pl_module):
        trainer.logger.log_metrics({"gain (dB)": 1, "gain [dB]": 2, "../up": 3, "time": 4, "x" * 300: 5, "text": "a"})


def signal_at(number, owner, method, count):
    """Makes this process send itself a signal just before that call of the method, counting from 1."""
    original, calls = getattr(owner, method), itertools.count(1)

    def counted(*args, **kwargs):
        if next(calls) == count:
            os.kill(os.getpid(), number)
        return original(*args, **kwargs)

    setattr(owner, method, counted)


def interrupt_at(number, place, count):
    mlflow_tracking.SECONDS_BETWEEN_SENDS = 0.02  # so that MLflow is often ahead of the last save
    places = {"step": (Environments, "step"), "write": (os, "fsync"), "log": (MetricsFile, "log_metrics")}
    signal_at(number, *places[place], count)


def hang_up_under_nohup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal_at(signal.SIGHUP, Environments, "step", 3)


def be_impatient(*, on_a_thread=False):
    graceful_stop.PATIENCE_SECONDS = 1
    if on_a_thread:  # as on a GPU
        Rounds.overlaps = property(lambda _: True, lambda *_: None)
