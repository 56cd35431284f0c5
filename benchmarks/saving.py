"""Times saving and resuming with a large Atari replay, filled by repeating a short run's real chunks.

python benchmarks/saving.py [STEPS_STORED]
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer

from explore57.app.fit import FitCLI

PLAYED_STEPS = 20_480
NEW_STEPS = 100_000  # between the two saves


class SaveTimer(Callback):
    def __init__(self, cli: FitCLI, stored_steps: int) -> None:
        self.cli = cli
        self.stored_steps = stored_steps

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = self.cli.datamodule
        played = data.replay.chunks_from(0)
        for name, steps in (("first", self.stored_steps - NEW_STEPS), ("next", self.stored_steps)):
            before = data.env_steps if name == "next" else 0
            while data.env_steps < steps:
                data.replay.add(played._replace(key=played.key + data.env_steps))
                data.clock.env_steps += int(np.sum(played.length))
            start = time.perf_counter()
            trainer.save_checkpoint(self.cli.directory.checkpoint, weights_only=False)
            print(f"{name} save: {time.perf_counter() - start:.2f} s for {data.env_steps - before:,} new steps")
        print(f"replay: {data.replay.num_steps:,} steps in {data.replay.num_bytes / 1e9:.2f} GB")


def main(stored_steps: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        flags = ["--config=atari", f"--steps={PLAYED_STEPS}", f"--run_dir={folder}/run", "--evaluation.episodes=0"]
        cli = FitCLI(flags)
        cli.trainer.callbacks.insert(0, SaveTimer(cli, stored_steps))
        cli.fit()
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "explore57.app", "fit", *flags], check=True)
        print(f"a whole command that resumes, saves and exits: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
