"""What `fit` prints before and after training."""

import shlex
from pathlib import Path
from typing import Any

from lightning.pytorch import Trainer

from ..datamodules.module import IterableDataModule
from ..modules.agent import Agent


def opening(action: str, presets: dict[str, str], agent: Agent, data: IterableDataModule, trainer: Trainer) -> str:
    plan, settings, batch = data.plan, data.settings, data.settings.batch_size * trainer.world_size
    lifelong, episodic = (type(each).__name__ if each else "none" for each in (agent.lifelong, agent.episodic))
    encoders = zip(data.spec.spaces, data.spec.parts, agent.q_network.encoder.encoders, strict=False)
    parts = (
        f"{name} ({part.kind}, {'x'.join(map(str, part.shape))}): {type(by).__name__}" for name, part, by in encoders
    )
    return (
        f"{action}: {settings.env}, {settings.steps:,} steps, seed {settings.seed}\n"
        f"Task {presets.get('task', 'without a preset')}, method {presets.get('method', 'default')}: "
        f"lifelong novelty {lifelong}, episodic novelty {episodic}\n"
        f"Encoders for {'; '.join(parts)}\n"
        f"{trainer.world_size} x {trainer.strategy.root_device.type} in {trainer.precision}, "
        f"{plan.total_envs} environments, {plan.steps_per_round:,} steps a round, "
        f"effective batch {batch} x ({settings.burn_in} + {settings.sequence_length})"
    )


def closing(folder: Path, summary: dict[str, Any], rows: list[dict[str, Any]], page: str | None) -> str:
    lines = [f"Saved at {summary['env_steps']:,} steps, after {summary['train_seconds']:.0f} s."]
    if last := next((row for row in reversed(rows) if "eval/episodes" in row), None):
        success = f", success in {last['eval/success_rate']:.0%} of" if "eval/success_rate" in last else " over"
        lines.append(
            f"Last evaluation, at {last['step']:,} steps: "
            f"return {last['eval/return_mean']:.4g}{success} {last['eval/episodes']:.0f} episodes."
        )
    if not summary["finished"]:
        lines.append(f"Continue:  explore57 fit --run_dir {shlex.quote(str(folder))}")
    lines.append(f"Evaluate:  explore57 test --run_dir {shlex.quote(str(folder))}")
    if page:
        lines.append("Curves:    MLFLOW_DISABLE_TELEMETRY=true mlflow ui --host 127.0.0.1")
        lines.append(f"           then open http://127.0.0.1:5000/{page}")
    return "\n".join(lines)
