"""The LightningCLI that the subcommands read their settings with."""

import logging
import re
import warnings
from argparse import ArgumentError
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import Namespace, set_parsing_settings
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, instantiate_class
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins import CheckpointIO

from ..callbacks.evaluation import Evaluation
from ..callbacks.recording import Recording
from ..callbacks.reporting import Reporting
from ..datamodules.module import IterableDataModule
from ..datamodules.settings import DataSettings
from ..datamodules.trainer_flags import REFUSED, refuse_flags
from ..errors import InputError, require
from ..migrations import upgrade_settings
from ..modules.agent import Agent
from ..modules.settings import AgentSettings
from ..ranges import Range
from ..trust import ImportGuard
from .arguments import load_yaml
from .command_line import CommandLine, with_own_defaults
from .hardware import set_threads, trainer_settings
from .usage import FULL_HELP, OWN_FLAGS, RUN_FLAGS

DEFAULTS = {
    "trainer.devices": 1,
    "trainer.max_epochs": -1,
    "trainer.enable_model_summary": False,
    "data.env_subprocesses": None,  # not in Python, where a worker would run an unguarded script again
    "model.lifelong": {"class_path": "explore57.modules.curiosity.OptimisticByol"},
    "model.encoder": {"class_path": "explore57.modules.networks.encoders.Encoder"},
}
PARSER_DETAILS = re.compile(  # the lines about types that bury the cause in its messages
    r"\n *(Does not validate|Subtypes:|Errors:|- Expected a <class 'NoneType'>|Given value type:).*"
    r"|Type .* expects a function or a callable class: "
)
REFUSED_BY_THE_COMMAND: dict[str, tuple[list[object], str]] = {
    **REFUSED,
    "num_sanity_val_steps": ([0], "there is no validation loop to try"),
    "enable_checkpointing": ([True], "a run always saves, every --checkpoint_seconds"),
    "barebones": ([False], "a run always saves and logs"),
    "default_root_dir": ([], "set --run_dir"),
    "model_registry": ([], "checkpoints stay in --run_dir"),
}


class Explore57CLI(LightningCLI):
    """Builds the agent, the data module and the trainer, and writes nothing. Subclasses run them."""

    model: Agent
    datamodule: IterableDataModule
    replay_dir: Path | None = None

    def __init__(self, subcommand: str, arguments: list[str]) -> None:
        for name in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(name).setLevel(logging.WARNING)
        warnings.filterwarnings("ignore", "LightningCLI's args parameter|.*LeafSpec|GPU available but not used")
        explains = any(re.match(r"--.*help|--print_config", word) for word in arguments)  # which takes a second
        set_parsing_settings(docstring_parse_attribute_docstrings=explains, instantiate_subclass_spec_in_any=False)
        self.command, self._flags = CommandLine(arguments), RUN_FLAGS | OWN_FLAGS[subcommand]
        with ImportGuard(map(str, self.command.settings)) as self._guard:
            try:
                super().__init__(
                    Agent,
                    IterableDataModule,
                    save_config_callback=None,
                    seed_everything_default=0,
                    parser_kwargs={"prog": f"explore57 {subcommand}", "allow_abbrev": False, "exit_on_error": False},
                    args=["--help" if word == FULL_HELP else word for word in self.command.words],
                    run=False,
                    auto_configure_optimizers=False,
                    load_from_checkpoint_support=False,
                )
            except (ArgumentError, MisconfigurationException, ValueError) as error:
                raise _as_input_error(error) from None

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for name, flag in self._flags.items():
            parser.add_argument(f"--{name}", type=flag.type, default=flag.default, help=flag.summary)
        parser.add_class_arguments(DataSettings, "data", skip={"steps", "seed"}, instantiate=False)
        parser.add_class_arguments(AgentSettings, "model", instantiate=False)
        parser.add_class_arguments(Evaluation, "evaluation")
        parser.add_class_arguments(Reporting, "reporting")
        parser.add_class_arguments(Recording, "video")
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.add_optimizer_args()
        parser.add_lr_scheduler_args()
        parser.set_defaults(DEFAULTS)

    def parse(self, arguments: list[str], stored: dict[str, Any] | None = None) -> Namespace:
        """The command line, over a run's `stored` settings if there are any."""
        if stored and any(word.startswith("--data.wrappers+") for word in arguments):  # they restate the run's list
            stored = stored | {"data": stored["data"] | {"wrappers": None}}
        first = ["--config", yaml.safe_dump(stored, sort_keys=False)] if stored else []
        config = self.parser.parse_args(with_own_defaults([*first, *arguments]))
        # Parsing lets null pass for any setting, and for a whole group.
        for key in self.parser.get_defaults().keys():  # noqa: SIM118 (a Namespace, not a dict)
            require(
                key in config or key.startswith(("model.lifelong", "optimizer", "lr_scheduler")),
                f"the group around {key} cannot be null",
            )
        try:
            self.parser.validate(config, skip_unset=False)
        except TypeError as error:
            raise InputError(str(error)) from None
        return config

    def dump(self, config: Namespace) -> str:
        config = config.clone()
        config.pop("inherit")  # it says how to read a command, and nothing about the run
        return str(self.parser.dump(config, skip_unset=False, skip_validation=True))

    def read_stored(self, text: str, source: Path) -> dict[str, Any]:
        stored = upgrade_settings(load_yaml(text, source))
        self._guard.distrust(source, stored)
        return stored

    def require_fitting(self, checkpoint: dict[str, Any]) -> None:
        """Upgrades it in place."""
        self.model.on_load_checkpoint(checkpoint)
        states = self.model.state_dict(), checkpoint["state_dict"]
        own, saved = ({key: each.shape for key, each in state.items()} for state in states)
        require(
            own == saved,
            "the checkpoint holds another network: a setting under model has changed, "
            f"or the observation or action space of {self.config.data.env}",
        )

    def instantiate_classes(self) -> None:
        config = self.config
        Range(0, includes_low=False).check(checkpoint_seconds=config.checkpoint_seconds)
        require(type(config.seed_everything) is int, "seed_everything must be a number")
        refuse_flags(config.trainer.as_dict(), REFUSED_BY_THE_COMMAND)
        self.config_init, plain = self.parser.instantiate(config), load_yaml(self.dump(config))
        data = plain["data"] | {"steps": config.steps, "seed": config.seed_everything}
        self.datamodule = IterableDataModule(replay_dir=self.replay_dir, **data)
        self.model = agent = Agent.from_plain(self.datamodule.spec, plain["model"])
        chosen, schedule = plain.get("optimizer"), plain.get("lr_scheduler")
        if chosen or schedule:  # LightningCLI itself ignores a scheduler that comes without an optimizer
            optimizer = instantiate_class(agent.parameters(), chosen) if chosen else agent.configure_optimizers()
            both = self.configure_optimizers(agent, optimizer, schedule and instantiate_class(optimizer, schedule))
            agent.configure_optimizers = lambda: both  # type: ignore[method-assign]
        self.trainer = self.instantiate_trainer()

    def build_trainer(self, callbacks: list[Callback], loggers: list[Logger], **overrides: Any) -> Trainer:
        """A trainer with these beside the user's own callbacks and loggers, on the hardware's fast path."""
        chosen = {**self.config_init["trainer"], **overrides}
        chosen |= trainer_settings(chosen, self.datamodule.spec)
        chosen["callbacks"] = [*callbacks, *_listed(chosen["callbacks"])]
        chosen["logger"] = [*loggers, *_listed(chosen["logger"])]
        has_own_io = any(isinstance(plugin, CheckpointIO) for plugin in _listed(chosen["plugins"]))
        require(not has_own_io, "trainer.plugins cannot hold a CheckpointIO: a run saves through its own")
        trainer = Trainer(**chosen)
        self.datamodule.connect(trainer, self.model)
        set_threads(self.datamodule.ranks, self.datamodule.spec)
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
    return cause or InputError(PARSER_DETAILS.sub("", str(error)))
