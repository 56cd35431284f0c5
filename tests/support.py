"""Small agents and runs, shared by the tests."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Trainer
from mlflow import MlflowClient

from explore57.app.main import main
from explore57.datamodules.module import IterableDataModule
from explore57.datamodules.steps import Batch, Steps
from explore57.files import read_rows
from explore57.modules.agent import Agent
from explore57.modules.networks.sizes import NetworkSizes

TESTS = Path(__file__).parent
COMMAND = [sys.executable, "-m", "explore57.app"]
TINY_NETWORK = NetworkSizes(channels=(4, 4, 4), embedding=16, state=16, hidden=16)
TINY_DATA = {"num_envs": 4, "batch_size": 4, "sequence_length": 8, "warmup": 64, "replay_ratio": 2, "capacity": 5000}
TINY_FLAGS = [
    *(f"--data.{key}={value}" for key, value in TINY_DATA.items()),
    *(f"--model.network.{key}=16" for key in ("embedding", "state", "hidden")),
    "--evaluation.episodes=2",
    "--video.max_steps=0",
    "--trainer.accelerator=cpu",
]


def tiny(env, env_kwargs=None, *, agent=None, **data):
    torch.manual_seed(0)
    module = IterableDataModule(env, env_kwargs, **(TINY_DATA | data))
    return Agent(module.spec, **({"network": TINY_NETWORK} | (agent or {}))), module


def fit(agent, data, callbacks=(), ckpt_path=None, **settings):
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    settings = quiet | {"accelerator": "cpu", "devices": 1, "max_epochs": -1} | settings
    trainer = Trainer(callbacks=list(callbacks), **settings)
    trainer.fit(agent, datamodule=data, ckpt_path=ckpt_path)
    return trainer


def random_batch(spec, state_size, batch_size=3, length=12):
    """For observations of pixels. Episodes end here and there."""
    shape = (batch_size, length)
    first = torch.rand(shape) < 0.15
    steps = Steps(
        observation=torch.randint(256, (*shape, spec.observation_bytes), dtype=torch.uint8),
        action=torch.randint(spec.num_actions, shape),
        reward=torch.randn(shape),
        novelty=torch.rand(shape),
        first=first,
        terminal=first.roll(-1, 1) & ~first,
    )
    state = torch.randn(batch_size, state_size).tanh()
    return Batch(steps, state, torch.ones(batch_size), torch.zeros(batch_size), torch.arange(batch_size))


def changed(batch, **fields):
    return batch._replace(steps=batch.steps._replace(**fields))


def acting_step(observation, first, action=0, reward=0):
    """For a vector of environments. Scalars stand for all of them."""
    zeros = np.zeros(len(observation), np.float32)
    never = zeros.astype(bool)
    return Steps(observation, zeros.astype(int) + action, zeros + np.float32(reward), zeros, never | first, never)


def sampled(data):
    return data.rounds.sampler.start_batch(data.env_steps)()


def set_statistics(reward, count, total, total_square):
    reward.update(torch.tensor([[0, count, total, total_square, *reward.embedding_mean]], dtype=torch.float64))


def wake_heads(agent):
    """Heads start at exactly zero, which hides most of the wiring."""
    for network in (agent.q_network, agent.target_network):
        for head in (network.extrinsic_head, network.intrinsic_head):
            torch.nn.init.normal_(head.output.weight, std=0.3)


def launch(*arguments, env=None, command=COMMAND):
    """The real command in a process of its own, with the toy environments in reach."""
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))  # an empty entry means "here"
    return subprocess.Popen(
        [*command, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def fork(*arguments, prepare=None):
    """The real command in a process that starts at once, as its imports are done. `prepare` runs there first."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["explore57.app.fit", "torch._dynamo", "mlflow.store.tracking.sqlalchemy_store"])
    process = context.Process(target=_run_command, args=([*map(str, arguments)], dict(os.environ), prepare))
    process.start()
    return process


def _run_command(arguments, environment, prepare):
    os.environ.clear()
    os.environ.update(environment)
    with Path(f"forked-{os.getpid()}.log").open("w") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    sys.argv[1:] = arguments
    if prepare:
        prepare()
    main()


def join(process, *statuses):
    process.join(120)
    process.kill()
    output = Path(f"forked-{process.pid}.log").read_text()
    assert process.exitcode in statuses, output
    return output


def tracked(store, run_dir, name):
    """A curve as MLflow has it."""
    points = MlflowClient(store).get_metric_history(summary(run_dir)["mlflow_run_id"], name)
    return sorted((point.step, point.value) for point in points)


def finish(process, status=0, timeout=240):
    try:
        output, _ = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def summary(run_dir):
    return json.loads(Path(run_dir, "summary.json").read_text())


def curve(run_dir, name):
    return [(row["step"], row[name]) for row in read_rows(Path(run_dir, "metrics.jsonl"))[0] if name in row]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def documented(page, index=0):
    """Runs a Python example of a page of the docs, and returns its names."""
    exec(example(page, index), names := {})
    return names


def example(page, index=0):
    return (TESTS.parent / "docs" / page).read_text().split("```python")[1 + index].split("```")[0]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
