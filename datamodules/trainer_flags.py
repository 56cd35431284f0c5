"""Which of Lightning's Trainer flags have a meaning when an epoch is a round of collecting and learning."""

from collections.abc import Mapping
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy

from ..errors import require

COMPUTE_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16}
DEFAULT_MAX_EPOCHS = 1000

# For each flag, the values beside None that change nothing, and what to do instead.
REFUSED: dict[str, tuple[list[object], str]] = {
    "fast_dev_run": ([False, 0], "try a small --steps"),
    "min_epochs": ([0], "--steps sets the budget, and a stop signal must always work"),
    "min_steps": ([0], "--steps sets the budget, and a stop signal must always work"),
    "limit_train_batches": ([1.0], "--data.replay_ratio sets the number of updates"),
    "overfit_batches": ([0, 0.0], "every batch is drawn afresh from replay"),
    "accumulate_grad_batches": ([1], "raise --data.batch_size"),
    "reload_dataloaders_every_n_epochs": ([0], "it would empty replay"),
    "limit_val_batches": ([1.0], "set --evaluation.episodes"),
    "limit_test_batches": ([1.0], "give `test` a number of --episodes"),
    "limit_predict_batches": ([1.0], "there is no prediction loop"),
    "val_check_interval": ([1.0], "set --evaluation.every"),
    "check_val_every_n_epoch": ([1], "set --evaluation.every"),
    "gradient_clip_val": ([], "set --model.max_gradient_norm"),
    "gradient_clip_algorithm": ([], "gradients are clipped by --model.max_gradient_norm"),
}


def refuse_flags(flags: Mapping[str, Any], refused: Mapping[str, tuple[list[object], str]] = REFUSED) -> None:
    for name, (harmless, remedy) in refused.items():
        is_harmless = repr(flags.get(name)) in map(repr, [None, *harmless])  # to Lightning, 1 is not 1.0
        require(is_harmless, f"trainer.{name} cannot be {flags.get(name)}: {remedy}")


def adapt_trainer(trainer: Trainer, rounds: int) -> None:
    refuse_flags({name: getattr(trainer, name, None) for name in REFUSED})
    require(trainer.precision in COMPUTE_DTYPES, f"trainer.precision must be {' or '.join(COMPUTE_DTYPES)}")
    require(
        not trainer.max_epochs == DEFAULT_MAX_EPOCHS < rounds,
        f"trainer.max_epochs is Lightning's default of {DEFAULT_MAX_EPOCHS}, and the budget takes more rounds: set -1",
    )
    strategy = trainer.strategy
    require(strategy.root_device.type in ("cpu", "cuda"), "trainer.accelerator must be cpu or cuda")
    holds_whole_model = isinstance(strategy, SingleDeviceStrategy | DDPStrategy)
    require(holds_whole_model and not isinstance(strategy, DeepSpeedStrategy), "trainer.strategy must be auto or ddp")
    # With this, ModelCheckpoint and EarlyStopping act after each evaluation, and not after each round.
    trainer.check_val_every_n_epoch = None
