"""`explore57 fit`: start a run, or continue it."""

import errno
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ..callbacks.checkpointing import AtomicCheckpointIO, Checkpointing, read_checkpoint
from ..callbacks.evaluation import Evaluation
from ..callbacks.graceful_stop import GracefulStop
from ..callbacks.metrics_file import MetricsFile
from ..callbacks.mlflow_tracking import MlflowTracking
from ..callbacks.progress import StepProgress
from ..callbacks.recording import Recording
from ..callbacks.visit_log import VisitLog
from ..datamodules.signals import Abandoned
from ..errors import RunError, require
from ..files import read_rows, writing
from ..trust import CONFIG_HEADER
from . import banner
from .arguments import flatten, load_yaml
from .cli import Explore57CLI
from .loopback import keep_on_loopback
from .run_directory import RunDirectory, folder_name, is_finished, place_in_sweep
from .settings import changes_at_restart, require_same_run
from .supervision import ending_with_the_other_ranks
from .warm_start import warm_start

log = logging.getLogger(__name__)


class FitCLI(Explore57CLI):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__("fit", arguments)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = self.config = self.parse(args)
        self._is_named = given.run_dir is not None
        directory = (
            RunDirectory(Path(given.run_dir).expanduser()) if given.run_dir else RunDirectory.new(given.data.env)
        )
        self.directory, self.replay_dir, stored = directory, directory.replay, directory.stored_config()
        has_saved = directory.checkpoint.exists() or directory.summary.exists()
        self._read_the_last_save(read_checkpoint(directory.checkpoint) if has_saved else {})

        is_same_command = self._summary.get("command") == self.command.fingerprint
        if stored and is_same_command and stored == CONFIG_HEADER + self._saved_config:  # a preset may have changed
            self.config = self.parse(self.command.budget_flags, self.read_stored(stored, directory.config))
        elif stored and given.inherit and (has_saved or not self.command.names_a_task):
            self.config = self.parse(args, self.read_stored(stored, directory.config))
        self.config.run_dir = None  # not part of the stored settings, so that the folder can move
        if has_saved:
            self._saved_settings = self._flat(
                self.parse([], self.read_stored(self._saved_config, directory.checkpoint))
            )
            self.config.data.env_format = self._saved_settings["data.env_format"]
            require_same_run(self._saved_settings, self._flat(self.config))

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        directory = self.directory
        self._stop, self._tracking = GracefulStop(), MlflowTracking(directory, self._tags, is_new=not self._resumes)
        self._evaluation: Evaluation = self.config_init["evaluation"]
        self._recording: Recording = self.config_init["video"]
        self._logs = metrics, visits = MetricsFile(directory.metrics), MetricsFile(directory.visits)
        self._saving = Checkpointing(
            directory.checkpoint, self.config.checkpoint_seconds, self._evaluation, self._summarize, self._on_saved
        )
        callbacks: list[Callback] = [self._stop, self.config_init["reporting"], self._evaluation, VisitLog(visits)]
        callbacks += [self._recording, self._tracking, self._saving]
        callbacks += [StepProgress()] if self.config.trainer.enable_progress_bar is not False else []
        trainer = self.build_trainer(callbacks, [metrics], default_root_dir=directory.path)
        self._evaluation.open_task(self.datamodule)
        self.config.data.num_envs = self.datamodule.plan.num_envs  # so that a longer budget does not change it
        self._config = self.dump(self.config)
        trainer.strategy.checkpoint_io = AtomicCheckpointIO(self._config)
        environment = getattr(trainer.strategy, "cluster_environment", None)
        require(
            self._is_named or trainer.world_size == 1 or not (environment and environment.creates_processes_externally),
            "ranks that torchrun or SLURM starts need a run_dir to share",
        )
        self._changes: list[dict[str, Any]] | None = []
        if self._resumes:
            self.require_fitting(self._checkpoint)
            self._checkpoint.clear()  # Lightning reads its own
            self._changes = changes_at_restart(self._saved_settings, self._flat(self.config), self._summary)
        elif self.config.init_from:
            copied = warm_start(Path(self.config.init_from).expanduser(), self.model, self.datamodule)
            if trainer.is_global_zero:
                print(copied)
        return trainer

    def fit(self) -> int:
        """Train, and return the exit status."""
        if not self.trainer.is_global_zero:
            return 0 if self._changes is None else self._train()
        with self.directory.claimed():
            with writing(self.directory.path):
                self._restore_the_record()
            self._rows_before = {each.path.name: len(read_rows(each.path)[0]) for each in self._logs}
            status, outcome = 0, "FAILED"
            try:
                if self._changes is None:
                    ending = "its stopping rule" if self._summary.get("ended_early") else "--steps"
                    print(f"{self.directory.path} is finished. To train it further, change {ending}.")
                else:
                    status = self._train()
                outcome = "FINISHED" if self._summary.get("finished") else "KILLED"
            except Exception:
                if self.directory.checkpoint.exists():  # it may have failed just after a save
                    self._read_the_last_save(read_checkpoint(self.directory.checkpoint))
                raise
            finally:
                with suppress(OSError):  # on a full disk, the next start does it
                    self._restore_the_record()
                self._tracking.close(outcome)
                with suppress(OSError):
                    self._restore_the_record()  # MLflow may have named the run only now
        if self._summary:
            page = self._tracking.page if self._tracking.is_default_store else None
            print(banner.closing(self.directory.path, self._summary, read_rows(self.directory.metrics)[0], page))
        return status

    def _flat(self, config: Namespace) -> dict[str, Any]:
        return flatten(load_yaml(self.dump(config)))

    def _read_the_last_save(self, checkpoint: dict[str, Any]) -> None:
        own = checkpoint.get("explore57", {})
        self._checkpoint, self._resumes, self._saved_config = checkpoint, bool(checkpoint), own.get("config", "")
        self._summary: dict[str, Any] = own.get("summary", {})
        if checkpoint and not self._summary:  # format 2 keeps it only beside the checkpoint
            require("optimizer_states" in checkpoint, f"{self.directory.checkpoint} holds only weights")
            beside, env_steps = self.directory.read_summary(), checkpoint["IterableDataModule"]["clock"]["env_steps"]
            summary = beside if beside.get("env_steps") == env_steps else {"env_steps": env_steps, "train_seconds": 0}
            settings, rows = flatten(load_yaml(self._saved_config)), read_rows(self.directory.metrics)[0]
            self._summary = summary | {"finished": is_finished(summary, settings, rows)}

    def _restore_the_record(self) -> None:
        """Make the folder describe its checkpoint. New settings enter it only with the weights that they train."""
        self.directory.rewind(self._summary)
        self.directory.describe(self._saved_config if self._summary else self._config, self._summary)

    def _train(self) -> int:
        trainer, directory, summary_before = self.trainer, self.directory, self._summary
        if trainer.is_global_zero:
            action = f"{'Continuing' if self._resumes else 'Starting'} {directory.path}"
            print(banner.opening(action, self._presets, self.model, self.datamodule, trainer), flush=True)
        if not self._is_named:
            sys.argv += ["--run_dir", str(directory.path)]  # the other ranks start by this command line
        try:
            keep_on_loopback(trainer, directory.path)
            with self._stop.listening(trainer, self._rescue), ending_with_the_other_ranks(trainer):
                trainer.fit(self.model, self.datamodule, ckpt_path=directory.checkpoint if self._resumes else None)
        except Abandoned, SIGTERMException:  # before the first round
            return 128 + (self._stop.received or signal.SIGTERM)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise RunError(f"cannot write to {directory.path}: {error.strerror}") from None
            raise
        if trainer.is_global_zero and self._summary is summary_before:
            print("Nothing to do: the run has reached trainer.max_steps, max_epochs or max_time. Raise it to go on.")
        elif trainer.is_global_zero and not self._stop.signal:
            self._film()
        return 128 + self._stop.signal if self._stop.signal else 0

    @property
    def _presets(self) -> dict[str, str]:
        return dict(self._summary.get("presets", {}) | self.command.presets)

    @property
    def _tags(self) -> dict[str, str]:
        """What MLflow's UI can group runs by."""
        path, config = self.directory.path.resolve(), self.config
        task, method = place_in_sweep(path) or (folder_name(config.data.env), self._presets.get("method", "default"))
        sweep = {"sweep": path.parents[2].name} if place_in_sweep(path) else {"folder": path.name}
        return {
            "method": method,
            "seed": str(config.seed_everything),
            "task": task,
            "version": version("explore57"),
        } | sweep

    def _summarize(self, counts: dict[str, Any]) -> dict[str, Any]:
        evaluation, earlier = self._evaluation, self._summary
        has_ended = self.datamodule.rounds.is_finished or evaluation.has_ended_the_run
        changed = {change["setting"] for change in self._changes or []} - {"steps"}
        rows_before = self._rows_before if self.trainer.is_global_zero else {}
        return counts | {
            "finished": has_ended and evaluation.is_current(self.trainer),
            "ended_early": evaluation.has_ended_the_run,
            "best": evaluation.best,
            "changes": [*earlier.get("changes", []), *(self._changes or [])],
            "presets": self._presets,
            "command": self.command.fingerprint if self.command.settings or changed else earlier.get("command"),
            "rows": {each.path.name: rows_before.get(each.path.name, 0) + each.rows_added for each in self._logs},
        }

    def _on_saved(self, summary: dict[str, Any]) -> None:
        self._summary, self._saved_config, self._changes = summary, self._config, []
        self.directory.describe(self._config, summary)
        if not (self.trainer.should_stop or self.datamodule.has_one_instance):
            video, map_file = self.directory.media_files(summary["env_steps"])
            self._recording.on_saved(self.directory.path, self.config.data.env, video, map_file)

    def _rescue(self) -> None:
        """Other ranks would have to save along, and cannot be reached from here."""
        if self.trainer.world_size == 1 and self.datamodule.env_steps > self._summary.get("env_steps", 0):
            self.trainer.should_stop = True
            self._saving.save(self.trainer)
            self._tracking.close("KILLED")

    def _film(self) -> None:
        """In this process, now that there is no training to hold up."""
        data, max_steps = self.datamodule, self._recording.max_steps
        video, map_file = self.directory.media_files(data.env_steps)
        try:
            if max_steps:
                from .media.filming import film  # matplotlib and the codecs take a second to load

                files = {"video": video, "map_file": map_file, "visits": self.directory.visits}
                film(self.model, data, data.bandit.best_arm, max_steps=max_steps, **files)
        except Exception as error:  # the run is saved and finished, whatever went wrong here
            log.warning("No video: %s", error)


def run(arguments: list[str]) -> int:
    cli = FitCLI(arguments)
    status = cli.fit()
    if status and any(thread.name.startswith("explore57-collect") for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)  # a collector hangs, and Python would wait for it
    return status
