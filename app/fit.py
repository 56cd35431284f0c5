"""`explore57 fit`: start a run, or continue it."""

import logging
import shlex
import signal
import sys
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ..callbacks.base import callbacks_of
from ..callbacks.checkpointing import AtomicCheckpointIO, Checkpointing, read_checkpoint
from ..callbacks.graceful_stop import GracefulStop
from ..callbacks.metrics_file import MetricsFile
from ..callbacks.mlflow_tracking import MlflowTracking
from ..callbacks.progress import StepProgress
from ..callbacks.recording import Recording
from ..callbacks.visit_log import VisitLog
from ..errors import InputError, RunError, require
from .arguments import flatten, load_yaml
from .cli import Explore57CLI
from .run_directory import RunDirectory
from .settings import require_same_run
from .supervision import ending_with_the_other_ranks

log = logging.getLogger(__name__)


class FitCLI(Explore57CLI):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__("fit", arguments)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        given = self.config = self.parse(args)
        self._is_named = self.config.run_dir is not None
        self.directory = RunDirectory.new(self.config.data.env)
        if self._is_named:
            self.directory = RunDirectory(Path(self.config.run_dir).expanduser())
        directory, self.replay_dir = self.directory, self.directory.replay
        if text := directory.stored_config():
            self.config = self.parse(args, self.read_stored(text, directory.path, given, directory.config))
        self.config.run_dir = None  # not part of the stored settings, so that the folder can move
        self._resumes = directory.checkpoint.exists() or directory.summary.exists()
        if self._resumes:
            text = read_checkpoint(directory.checkpoint)["explore57"]["config"]
            saved = self.parse([], self.read_stored(text, directory.path, given, directory.checkpoint))
            require_same_run(load_yaml(self.dump(saved)), load_yaml(self.dump(self.config)))

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        directory = self.directory
        self._counts: dict[str, Any] = {}
        self._stop = GracefulStop()
        self._recording: Recording = self.config_init["video"]
        callbacks: list[Callback] = [
            self._stop,
            self.config_init["reporting"],
            self.config_init["evaluation"],
            VisitLog(directory.visits),
            self._recording,
            Checkpointing(directory.checkpoint, self.config.checkpoint_seconds, self._on_saved),
        ]
        if self.config.trainer.enable_progress_bar is not False:
            callbacks.append(StepProgress())
        trainer = self.build_trainer(callbacks, [MetricsFile(directory.metrics)], default_root_dir=directory.path)
        self.config.data.num_envs = self.datamodule.plan.num_envs  # so that a longer budget does not change it
        self._config_text = self.dump(self.config)
        trainer.strategy.checkpoint_io = AtomicCheckpointIO(self._config_text)
        settings = flatten(load_yaml(self._config_text))
        self._tracking = MlflowTracking(
            metrics=directory.metrics,
            config=directory.config,
            media=directory.media,
            id_file=directory.mlflow_id,
            name=directory.name,
            params={key: value for key, value in settings.items() if value is not None or "trainer." not in key},
        )
        callbacks_of(trainer).append(self._tracking)
        environment = getattr(trainer.strategy, "cluster_environment", None)
        require(
            self._is_named or trainer.world_size == 1 or not (environment and environment.creates_processes_externally),
            "ranks that torchrun or SLURM starts need a run_dir to share",
        )
        return trainer

    def fit(self) -> int:
        """Train, and return the exit status."""
        if self.trainer.is_global_zero:
            with self.directory.claimed(self._config_text):
                self._announce()
                self._train()
                if self._counts:
                    self._summarize()  # MLflow may have named the run only now
            self._conclude()
        else:
            self._train()
        return 128 + self._stop.signal if self._stop.signal else 0

    def _train(self) -> None:
        if not self._is_named:
            sys.argv += ["--run_dir", str(self.directory.path)]  # the other ranks start by this command line
        checkpoint, status = self.directory.checkpoint if self._resumes else None, "FAILED"
        try:
            with ending_with_the_other_ranks(self.trainer):
                self.trainer.fit(self.model, datamodule=self.datamodule, ckpt_path=checkpoint)
            if self.trainer.is_global_zero and not self._stop.signal:
                self._film()
            status = "KILLED" if self._stop.signal else "FINISHED"
        except SIGTERMException:  # Lightning's, for a signal while environments loaded; it would exit with 0
            status = "KILLED"
            sys.exit(128 + signal.SIGTERM)
        finally:
            self._tracking.close(status)

    def _film(self) -> None:
        """In this process, now that there is no training to hold up."""
        from .media.filming import film  # matplotlib and the codecs take a second to load

        data, max_steps = self.datamodule, self._recording.max_steps
        video, map_file = self.directory.media_files(data.env_steps)
        if max_steps and not video.exists():
            try:
                files = {"video": video, "map_file": map_file, "visits": self.directory.visits}
                film(self.model, data, data.bandit.best_arm, max_steps=max_steps, **files)
            except (InputError, RunError) as error:
                log.warning("No video: %s", error)

    def _on_saved(self, counts: dict[str, Any]) -> None:
        self._counts = counts
        self._summarize()
        if not self.trainer.should_stop:
            self._recording.on_saved(self.directory.path, *self.directory.media_files(counts["env_steps"]))

    def _summarize(self) -> None:
        is_finished = self.datamodule.rounds.is_finished or self.config_init["evaluation"].has_ended_the_run
        self.directory.write_summary(self._counts | {"finished": is_finished, "mlflow_run_id": self._tracking.run_id})

    def _announce(self) -> None:
        plan, data, trainer = self.datamodule.plan, self.datamodule.settings, self.trainer
        print(
            f"{'Continuing' if self._resumes else 'Starting'} {self.directory.path}: {self.config.data.env}, "
            f"{data.steps:,} steps, seed {data.seed}\n"
            f"{trainer.world_size} x {trainer.strategy.root_device.type} in {trainer.precision}, "
            f"{plan.total_envs} environments, {plan.steps_per_round:,} steps a round, "
            f"effective batch {data.batch_size * trainer.world_size} x ({data.burn_in} + {data.sequence_length})",
            flush=True,
        )

    def _conclude(self) -> None:
        folder, metrics = shlex.quote(str(self.directory.path)), self.trainer.callback_metrics
        if self._counts:
            print(f"Saved at {self._counts['env_steps']:,} steps, after {self._counts['train_seconds']:.0f} s.")
        else:
            print("Nothing to do: the run has reached trainer.max_steps, max_epochs or max_time. Raise it to go on.")
        if "eval/episodes" in metrics:
            print(
                f"Last evaluation: return {metrics['eval/return_mean']:.4g}, "
                f"success in {metrics['eval/success_rate']:.0%} of {metrics['eval/episodes']:.0f} episodes."
            )
        if self._stop.signal:
            print(f"Continue:  explore57 fit --run_dir {folder}")
        print(f"Evaluate:  explore57 test --run_dir {folder}")
        if self._tracking.is_default_store and self._tracking.page:
            print("Curves:    MLFLOW_DISABLE_TELEMETRY=true mlflow ui --host 127.0.0.1")
            print(f"           then open http://127.0.0.1:5000/{self._tracking.page}")


def run(arguments: list[str]) -> int:
    return FitCLI(arguments).fit()
