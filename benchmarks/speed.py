"""Times `fit` end to end and each of its parts, beside their limits. Run it on a quiet machine.

python benchmarks/speed.py --config atari --steps 40_000      # takes any flag of `explore57 fit`
"""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import Any

import numpy as np
import psutil
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from timing import scratch_folder, seconds_per_call
from torch.utils.flop_counter import FlopCounterMode

from explore57.app.fit import FitCLI
from explore57.datamodules.module import EVALUATION, MAX_EVALUATION_ENVS
from explore57.datamodules.rollout import STEPS_PER_YIELD
from explore57.datamodules.steps import Batch

SETTLING_UPDATES = 3  # the first ones capture graphs and fill caches


class Stopwatch(Callback):
    """Times the run from when learning has settled, then its parts one by one."""

    def __init__(self, cli: FitCLI) -> None:
        self.cli = cli
        self.marks: list[tuple[float, int]] = []
        self.rows: dict[str, str] = {}
        self.spent: Counter[str] = Counter()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.start_up = time.time() - psutil.Process().create_time()
        data = self.cli.datamodule
        for owner, method, part in (
            (data.rounds, "begin", "acting"),
            (data.rounds, "finish", "storing"),
            (data.rounds.sampler, "start_batch", "sampling"),
            (data, "transfer_batch_to_device", "sampling"),
            (trainer.strategy, "optimizer_step", "updates"),  # its closure holds the forward and backward passes
        ):
            setattr(owner, method, self._timed(part, getattr(owner, method)))

    def _timed(self, part: str, work: Callable[..., object]) -> Callable[..., object]:
        @wraps(work)
        def timed(*args: object, **kwargs: object) -> object:
            start, result = time.perf_counter(), work(*args, **kwargs)
            self.spent[part] += bool(self.marks) * (time.perf_counter() - start)
            return result

        return timed

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = self.cli.datamodule
        if trainer.global_step >= SETTLING_UPDATES and data.env_steps < data.settings.steps:
            self.marks.append((time.perf_counter(), data.env_steps))
            self.spent_at_last_mark = self.spent.copy()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = self.cli.datamodule
        assert len(self.marks) > 1, "too few steps after the warm-up to time"
        (start, first_step), (end, last_step) = self.marks[0], self.marks[-1]
        rate = (last_step - first_step) / (end - start)
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        steps, stored_bytes = data.rounds.replay.num_steps, data.rounds.replay.num_bytes
        emulator, acting = self._emulator_rate(), self._acting_rate()
        sampling = seconds_per_call(self._batch)
        update, gigaflops = self._update_seconds(trainer), self._gigaflops()
        product_share = self._update_gigaflop() / update / gigaflops
        shares = {part: seconds / (end - start) for part, seconds in self.spent_at_last_mark.items()}
        shares["logging and Lightning"] = 1 - sum(shares.values())
        evaluation = self._evaluation_rate()
        self.rows = {
            "start-up": f"{self.start_up:.1f} s",
            "environments alone": f"{emulator:,.0f} steps/s on {data.ranks.cores} cores",
            "matrix product": f"{gigaflops:,.0f} GFLOP/s in {trainer.precision}",
            "acting alone": f"{acting:,.0f} steps/s, {acting / emulator:.0%} of the environments' rate",
            "sampling a batch": f"{sampling * 1e3:.2f} ms",
            "an update": f"{update * 1e3:.1f} ms, {product_share:.0%} of the matrix product's rate",
            "fit, end to end": f"{rate:,.0f} steps/s, {rate / emulator:.0%} of the environments' rate",
            "its main thread": ", ".join(f"{part} {share:.1%}" for part, share in sorted(shares.items())),
            "evaluating": f"{evaluation:,.0f} steps/s, {evaluation / emulator:.0%} of the environments' rate",
            "replay": f"{stored_bytes / steps:.0f} bytes a step, over {steps:,} steps",
            "peak memory": f"{peak_bytes / 1e9:.2f} GB",
        }

    def _emulator_rate(self) -> float:
        """Random actions, in the collectors' own grouping, so that no thread waits on a straggler."""
        data = self.cli.datamodule
        groups = [collector.actor.envs for collector in data.rounds.collectors]

        def play(envs: Any) -> None:
            for action in np.random.default_rng().integers(data.spec.num_actions, size=(40, envs.count)):
                envs.step(action)

        with ThreadPoolExecutor(len(groups)) as pool:
            return 40 * data.plan.num_envs / seconds_per_call(lambda: list(pool.map(play, groups)))

    def _acting_rate(self) -> float:
        data = self.cli.datamodule

        def play_a_round() -> None:
            for collector in data.rounds.collectors:
                collector.prepare()
            list(pool.map(lambda collector: collector.collect(data.settings.period, 0), data.rounds.collectors))

        threads = 1 if data.rounds.overlaps or data.plan.collectors > 1 else torch.get_num_threads()
        with ThreadPoolExecutor(data.plan.collectors, initializer=torch.set_num_threads, initargs=(threads,)) as pool:
            return data.plan.steps_per_round / seconds_per_call(play_a_round)

    def _batch(self) -> Batch:
        return self.cli.datamodule.rounds.sampler.start_batch(self.cli.datamodule.env_steps)()

    def _evaluation_rate(self) -> float:
        """Of the environments' steps, once they have loaded."""
        playing = self.cli.datamodule.play(10**6, arm=0, purpose=EVALUATION)
        next(playing)
        return MAX_EVALUATION_ENVS * STEPS_PER_YIELD / seconds_per_call(lambda: next(playing))

    def _update_seconds(self, trainer: Trainer) -> float:
        agent, optimizer = self.cli.model, trainer.optimizers[0]
        batch = self._batch()

        def update() -> None:
            optimizer.zero_grad()
            with trainer.precision_plugin.train_step_context():
                loss = agent.training_step(batch)["loss"]
            loss.backward()
            agent.configure_gradient_clipping(optimizer)
            optimizer.step()

        return seconds_per_call(update)

    def _update_gigaflop(self) -> float:
        """Of the products and convolutions in the forward and backward passes."""
        data = self.cli.datamodule
        with FlopCounterMode(display=False) as counter:
            self.cli.model(self._batch(), data.settings.burn_in).loss.backward()
        return counter.get_total_flops() / 1e9

    def _gigaflops(self) -> float:
        agent = self.cli.model
        size = 8192 if agent.device.type == "cuda" else 1024
        matrix = torch.randn(size, size, device=agent.device, dtype=agent.compute_dtype)
        product = torch.empty_like(matrix)
        return 2 * size**3 / seconds_per_call(lambda: torch.mm(matrix, matrix, out=product).sum().item()) / 1e9


def main() -> None:
    with scratch_folder() as folder:
        cli = FitCLI([*sys.argv[1:], f"--run_dir={folder}/run", "--evaluation.episodes=0", "--video.max_steps=0"])
        stopwatch = Stopwatch(cli)
        cli.trainer.callbacks.append(stopwatch)
        cli.fit()
    print("", *(f"{name:<20} {value}" for name, value in stopwatch.rows.items()), sep="\n")


if __name__ == "__main__":
    main()
