"""Several ranks, as real processes over gloo."""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from explore57.datamodules.ranks import Ranks

from support import TESTS, TINY_FLAGS, curve, example, finish, free_port, launch, summary, wait_until

FIT = ["fit", *TINY_FLAGS, "--run_dir", "run"]
TWO = ["--trainer.devices", 2]
RND_ON_PIXELS = ["--config", "rnd", "--data.env", "toy_envs:Noise-v0", "--data.env_kwargs", "{space: dict}"]


def test_two_ranks_learn_one_agent_from_their_own_experience_on_one_budget(command):
    finish(launch(*FIT, *TWO, "--steps", 1000, "--trainer.callbacks", "probes.DumpRank", *RND_ON_PIXELS))
    first, second = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    assert not set(first["observations"]) & set(second["observations"])
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert first["weights"]["reward.mean"] > 0
    assert first["weights"]["lifelong.whitenings.0.count"] > 0
    assert first["bandit"] == second["bandit"]
    assert first["noise"] != second["noise"]
    ladder = np.stack([first["epsilon"], second["epsilon"]], axis=1).ravel()
    np.testing.assert_allclose(ladder, np.geomspace(ladder[0], ladder[-1], 8))

    command(*FIT, "--steps", 1000, "--run_dir", "single")
    assert summary("run")["env_steps"] == summary("single")["env_steps"] == 1000
    assert summary("run")["updates"] == pytest.approx(summary("single")["updates"] / 2, abs=2)


def test_an_update_on_several_ranks_exchanges_its_statistics_once_and_has_no_barrier(store):
    finish(launch(*FIT, *TWO, "--steps", 400, "--trainer.callbacks", "probes.CountCollectives"))
    assert json.loads(Path("collectives.json").read_text()) == [["all_reduce"]]


def test_a_run_changes_its_number_of_ranks_with_no_replay_lost(command):
    command(*FIT, "--steps", 400)
    finish(launch(*FIT, *TWO, "--steps", 800))
    assert summary("run")["replay_steps"] == 800
    command(*FIT, "--steps", 1600, "--trainer.devices", 1)
    assert summary("run")["replay_steps"] == 1600


def test_ranks_with_very_different_episodes_keep_in_step(store):
    env = ["--data.env", "toy_envs:Counter-v0", "--data.env_kwargs", "{length_by_rank: [5, 500]}"]
    finish(launch(*FIT, *TWO, *env, "--steps", 4800, "--reporting.every", 800, "--evaluation.every", 2400))
    assert curve("run", "eval/length_mean") == [(2400, 252.5), (4800, 252.5)]
    lengths = [value for _, value in curve("run", "train/length_mean")]
    assert lengths[0] == 5
    assert 5 < max(lengths) < 50  # pooled by episode, not averaged by rank


def test_a_users_own_module_trains_and_evaluates_by_flags_on_two_ranks(store):
    shutil.copy(TESTS / "toy_envs.py", "my_envs.py")
    Path("app.py").write_text("raise SystemExit('the user has an app.py too')")
    script = [str(Path(sys.executable).with_name("explore57"))]
    env = ["--data.env", "my_envs:Corridor-v0", "--data.env_kwargs", '{"length": 3}']
    finish(launch("fit", *TINY_FLAGS, *TWO, *env, "--steps", 3000, "--model.learning_rate", 0.003, command=script))
    (run,) = Path("runs").iterdir()
    output = finish(launch("test", "--run_dir", run, "--episodes", 5, command=script))
    assert json.loads(output.splitlines()[-1])["success_rate"] == 1


def test_two_torchrun_nodes_with_different_core_counts_share_one_plan(store):
    Path("node.py").write_text(
        "import os\n"
        "from explore57.app.main import main\n"
        "os.process_cpu_count = lambda: [1, 3][int(os.environ['RANK'])]\n"
        "main()\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    torchrun.append(f"--master-port={free_port()}")
    flags = [*FIT, "--data.env=ALE/Pong-v5", "--data.num_envs=null", "--model.episodic=rare_pixels", "--steps=1280"]
    flags += ["--evaluation.episodes=0", "--trainer.num_nodes=2", "--trainer.callbacks=probes.DumpRank"]
    nodes = [launch(*flags, command=[*torchrun, f"--node-rank={node}", "node.py"]) for node in (0, 1)]
    outputs = [finish(node) for node in nodes]
    assert "effective batch 8 x" in outputs[0]
    first, second = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    assert (first["hardware"], second["hardware"]) == ((1, 1, 1), (3, 2, 3))
    assert first["progress"] == second["progress"] == (32, 1280, 17)
    torch.testing.assert_close(first["weights"], second["weights"])  # threads round differently
    assert first["weights"]["episodic.episodes"] == 64
    assert summary("run")["replay_steps"] == 1280
    assert "num_envs: 32" in Path("run/config.yaml").read_text()


def test_an_episodic_bonus_of_ones_own_is_one_state_on_two_ranks_that_keep_their_threads(store, monkeypatch):
    Path("my_bonus.py").write_text(example("methods.md"))
    Path("wide.py").write_text(
        "import os\nfrom explore57.app.main import main\nos.process_cpu_count = lambda: 4\nmain()\n"
    )
    monkeypatch.delenv("OMP_NUM_THREADS")
    flags = [*FIT, *TWO, *RND_ON_PIXELS[2:], "--model.episodic=my_bonus.E3B", "--trainer.callbacks=probes.DumpRank"]
    finish(launch(*flags, "--steps=160", command=[sys.executable, "wide.py"], env={"OMP_WAIT_POLICY": "passive"}))
    first, second = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    assert torch.equal(first["weights"]["episodic.sums"], second["weights"]["episodic.sums"])
    transitions = sum((~np.load(path)["steps"]["first"]).sum() for path in Path("run/replay").iterdir())
    assert first["weights"]["episodic.sums"][1] == pytest.approx(transitions, rel=0.02)
    assert first["hardware"] == second["hardware"] == (2, 1, 2)


def test_two_tasks_with_slurms_variables_share_one_run(store):
    job = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_JOB_NAME": "train", "SLURM_NODEID": "0"}
    job |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    tasks = [
        launch(*FIT, *TWO, "--steps", 400, env=job | {"SLURM_PROCID": task, "SLURM_LOCALID": task}) for task in "01"
    ]
    assert "effective batch 8 x" in "".join(map(finish, tasks))
    assert summary("run")["replay_steps"] == 400


@pytest.mark.parametrize(("tasks", "cpus", "visible"), [(8, 16, 16), (8, 16, 128), (1, 128, 128)])
def test_a_rank_takes_its_share_of_cores_whether_or_not_slurm_has_bound_it(monkeypatch, tasks, cpus, visible):
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", str(tasks))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", str(cpus))
    monkeypatch.setattr("os.process_cpu_count", lambda: visible)
    assert Ranks(0, 8, on_this_node=8).cores == 16


@pytest.mark.parametrize("victim", [0, 1])
def test_a_rank_that_dies_ends_the_job(store, victim):
    process = launch(*FIT, *TWO, "--steps", "1e9", "--reporting.every", 500)
    wait_until(lambda: curve("run", "replay/steps") or process.poll() is not None)
    ranks = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
    ranks[victim].kill()
    start = time.monotonic()
    output, _ = process.communicate(timeout=60)  # the pipe closes only when every rank is gone
    assert time.monotonic() - start < 60
    assert process.returncode != 0
    assert "another rank has died" in output or "terminated with code -9" in output, output


def test_ranks_on_one_machine_use_only_loopback(store):
    process = launch(*FIT, *TWO, "--steps", "1e9", "--reporting.every", 500)
    wait_until(lambda: curve("run", "replay/steps") or process.poll() is not None)
    ranks = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
    sockets = [each for rank in ranks for each in rank.net_connections()]
    process.terminate()
    finish(process, status=143)
    assert {address.ip for each in sockets for address in (each.laddr, each.raddr) if address} == {"127.0.0.1"}
