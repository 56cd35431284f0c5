"""The LightningCLI that the subcommands read their settings with."""

import logging
import warnings
from argparse import ArgumentError
from pathlib import Path
from typing import Any

from jsonargparse import Namespace
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import Logger

from ..callbacks.checkpointing import AtomicCheckpointIO
from ..callbacks.evaluation import Evaluation
from ..callbacks.reporting import Reporting
from ..datamodules.errors import InputError, require, require_positive, require_within
from ..datamodules.module import IterableDataModule
from ..modules.agent import Agent
from .arguments import normalized
from .class_defaults import use_own_defaults
from .hardware import set_threads, trainer_settings
from .media.recording import Recording
from .settings import load_stored
from .trust import require_no_code_from

TRAINER_DEFAULTS = {"devices": 1, "max_epochs": -1, "enable_model_summary": False}


class Explore57CLI(LightningCLI):
    """Builds the agent, the data module and the trainer, and writes nothing. Subclasses run them."""

    prog: str
    model: Agent
    datamodule: IterableDataModule

    def __init__(self, arguments: list[str]) -> None:
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", "LightningCLI's args parameter|.*LeafSpec|GPU available but not used")
        use_own_defaults()
        try:
            super().__init__(
                Agent,
                IterableDataModule,
                save_config_callback=None,
                seed_everything_default=0,
                trainer_defaults=TRAINER_DEFAULTS,
                parser_kwargs={"prog": self.prog, "allow_abbrev": False, "exit_on_error": False},
                args=normalized(arguments),
                run=False,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
        except (ArgumentError, MisconfigurationException, ValueError) as error:
            raise _as_input_error(error) from None

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--steps", type=int, default=200_000, help="The budget in environment steps.")
        parser.add_argument("--run_dir", type=str | None, help="The run's folder. By default a new one under runs/.")
        parser.add_argument("--checkpoint_seconds", type=float, default=120.0, help="The time between saves.")
        parser.add_class_arguments(IterableDataModule, "data", skip={"seed", "replay_dir", "test_episodes"})
        parser.add_class_arguments(Agent, "model")
        parser.add_class_arguments(Evaluation, "evaluation")
        parser.add_class_arguments(Reporting, "reporting")
        parser.add_class_arguments(Recording, "video")
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.link_arguments("steps", "data.steps")
        parser.link_arguments("data.spec", "model.spec", apply_on="instantiate")
        parser.set_defaults({f"trainer.{key}": value for key, value in TRAINER_DEFAULTS.items()})
        parser.set_defaults({"model.lifelong": {"class_path": "explore57.modules.curiosity.CalibratedByol"}})
        parser.set_defaults({"model.encoder": {"class_path": "explore57.modules.networks.encoders.Encoder"}})

    def parse(self, arguments: list[str], stored: dict[str, Any] | None = None) -> Namespace:
        """The command line, over a run's `stored` settings if there are any."""
        config = self.parser.parse_args(arguments, namespace=self.parser.parse_object(stored) if stored else None)
        # Parsing lets null pass for any setting, and for a whole group.
        for key in self.parser.get_defaults().keys():  # noqa: SIM118 (a Namespace, not a dict)
            require(key in config or key.startswith("model.lifelong"), f"the group around {key} cannot be null")
        try:
            self.parser.validate(config, skip_unset=False)
        except TypeError as error:
            raise InputError(str(error)) from None
        return config

    def dump(self, config: Namespace) -> str:
        return str(self.parser.dump(config, skip_unset=False))

    def read_stored(self, text: str, folder: Path, given: Namespace, source: object) -> dict[str, Any]:
        """A run's settings, from a `source` in `folder`. Only the `given` command line may name code in there."""
        stored = load_stored(text, source)
        require_no_code_from(folder, stored, given.as_dict())
        return stored

    def before_instantiate_classes(self) -> None:
        require_positive(checkpoint_seconds=self.config.checkpoint_seconds)
        require(type(self.config.seed_everything) is int, "seed_everything must be a number")
        require_within(0, 2**32 - 1, seed_everything=self.config.seed_everything)

    def build_trainer(self, callbacks: list[Callback], loggers: list[Logger], **overrides: Any) -> Trainer:
        """A trainer with these beside the user's own callbacks and loggers, on the hardware's fast path."""
        chosen = {**self.config_init["trainer"], **overrides}
        chosen |= trainer_settings(chosen, self.datamodule.spec)
        chosen["callbacks"] = [*callbacks, *_listed(chosen["callbacks"])]
        chosen["logger"] = [*loggers, *_listed(chosen["logger"])]
        chosen["plugins"] = [AtomicCheckpointIO(), *_listed(chosen["plugins"])]
        trainer = Trainer(**chosen)
        self.datamodule.seed = self.config.seed_everything
        self.datamodule.plan(trainer, self.model)
        self.model.require_supported(trainer)
        set_threads(trainer.strategy.root_device, self.datamodule.spec, self.datamodule.ranks.cores)
        return trainer


def _listed(setting: Any) -> list[Any]:
    if setting is None or isinstance(setting, bool):
        return []
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def _as_input_error(error: BaseException) -> InputError:
    """Our own message, where the parser has wrapped one in its own."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, InputError):
        cause = cause.__cause__
    return cause or InputError(str(error))
