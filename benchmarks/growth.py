"""Times what could slow down as a run grows: replay, saving, resuming, and acting in a long episode.

python benchmarks/growth.py

Replay is filled by repeating a short Montezuma run's real chunks.
"""

import time
from contextlib import chdir

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from timing import scratch_folder, seconds_per_call, time_command

from explore57.app.fit import FitCLI
from explore57.datamodules.steps import Steps

FLAGS = ["--config=atari", "--steps=20_480", "--run_dir=run", "--evaluation.episodes=0", "--video.max_steps=0"]
SAVED_AT = (100_000, 900_000, 1_000_000, 3_900_000, 4_000_000)
EPISODE_STEPS, EPISODES, TIMED_STEPS = 27_000, 16, 500


class Grower(Callback):
    def __init__(self, cli: FitCLI) -> None:
        self.cli = cli

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._time_a_long_episode()
        data = self.cli.datamodule
        played = data.rounds.replay.chunks_from(0)
        for steps in SAVED_AT:
            before, start = data.env_steps, time.perf_counter()
            while data.env_steps < steps:
                data.rounds.replay.add(played._replace(key=played.key + data.env_steps))
                data.clock.env_steps += int(np.sum(played.length))
            filled, new = time.perf_counter(), data.env_steps - before
            trainer.save_checkpoint(self.cli.directory.checkpoint, weights_only=False)
            print(
                f"{data.rounds.replay.num_steps:>9,} steps in {data.rounds.replay.num_bytes / 1e9:.2f} GB: "
                f"saving {new:,} new ones {time.perf_counter() - filled:.2f} s, "
                f"storing {(filled - start) / new * 1e9:.0f} ns a step, "
                f"drawing and reprioritising a batch {seconds_per_call(self._draw) * 1e3:.2f} ms"
            )

    def _draw(self) -> None:
        data = self.cli.datamodule
        keys = data.rounds.sampler.start_batch(data.env_steps)().key.cpu().numpy()
        data.rounds.replay.update_priorities(keys, np.ones(len(keys)))

    def _time_a_long_episode(self) -> None:
        data, policy = self.cli.datamodule, self.cli.model.make_policy(EPISODES, with_novelty=True)
        batch = data.rounds.sampler.start_batch(data.env_steps)()
        played = [field[:EPISODES].cpu().numpy().swapaxes(0, 1).copy() for field in batch.steps]
        arms, moments = np.zeros(EPISODES, np.int64), []
        for step in range(EPISODE_STEPS):
            policy(Steps(*(field[step % len(field)] for field in played))._replace(first=arms == step), arms)
            moments.append(time.perf_counter())
        durations = np.diff(moments) / EPISODES * 1e6
        early, late = np.median(durations[:TIMED_STEPS]), np.median(durations[-TIMED_STEPS:])
        print(f"the policy: {early:.0f} us a step early in an episode, {late:.0f} us at step {EPISODE_STEPS:,}")


def main() -> None:
    cli = FitCLI(FLAGS)
    cli.trainer.callbacks.insert(0, Grower(cli))
    cli.fit()
    seconds, peak = time_command("fit", *FLAGS)
    print(f"a whole command that resumes that run, saves and exits: {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    with scratch_folder() as folder, chdir(folder):
        main()
