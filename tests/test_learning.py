"""The agent learns, and stops doing so when the part in question is taken away."""

import json

import pytest
import torch
from lightning.pytorch import Callback

from support import TINY_FLAGS, curve, fit, tiny


def test_the_bonus_opens_a_lock_that_the_learner_alone_does_not(command):
    """Guessing finds this code once in about 800,000 steps."""
    lock = ["fit", "--data.env=tasks:Lock-v0", '--data.env_kwargs={"length": 12}', "--trainer.accelerator=cpu"]
    lock += ["--evaluation.every=2000", "--evaluation.episodes=1", "--evaluation.stop_at_success=1"]
    command(*lock, "--run_dir=curious", "--steps=50_000")
    steps, success = curve("curious", "eval/success_rate")[-1]
    assert success == 1
    command(*lock, "--run_dir=control", "--steps", steps, "--config=no-bonus")
    assert json.loads(command("test", "--run_dir=control").out)["success_rate"] == 0


@pytest.mark.parametrize("is_guarded", [True, False])
def test_the_embedding_collapses_only_without_its_guards(command, is_guarded):
    run = ["fit", "--config=minigrid", *TINY_FLAGS, "--data.replay_ratio=8", "--model.learning_rate=1e-2"]
    unguarded = [
        "overlap_weight=0",
        "inverse_dynamics_weight=0",
        "lifelong=ByolExplore",
        "lifelong.center_targets=false",
    ]
    run += [] if is_guarded else [f"--model.{setting}" for setting in unguarded]
    command(*run, "--steps=2000", "--evaluation.episodes=0", "--run_dir=run")
    variance, rank = (curve("run", f"curiosity/embedding_{name}")[-1][1] for name in ("variance", "rank"))
    assert (variance > 0.8 and rank > 4) if is_guarded else (variance < 0.3 and rank < 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_unit_of_the_reward_changes_nothing(sign):
    """Powers of two round alike, so whole runs must agree to the bit."""
    weights = []
    for unit in (2**-14, 2**14):
        agent, data = tiny("tasks:Lock-v0", {"length": 2, "reward": sign * unit}, steps=600, max_repeat=1)
        fit(agent, data)
        assert sum(bool(score) for _, score in data.bandit.history) > 2 * agent.num_arms
        weights.append(agent.q_network.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)


class Amnesia(Callback):
    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        batch.state.zero_()


@pytest.mark.parametrize("keeps_state", [True, False])
def test_the_stored_state_carries_a_cue_from_before_the_window(keeps_state):
    window = {"burn_in": 1, "sequence_length": 3, "sequence_period": 1}  # none holds both the cue and the reward
    sizes = window | {"batch_size": 48, "num_envs": 16, "replay_ratio": 8, "capacity": 1000}
    agent, data = tiny("toy_envs:TMaze-v0", {"length": 5}, agent={"learning_rate": 5e-3}, steps=12_000, **sizes)
    trainer = fit(agent, data, [] if keeps_state else [Amnesia()])
    (result,) = trainer.test(agent, datamodule=data, verbose=False)
    assert result["success_rate"] == 1 if keeps_state else result["success_rate"] < 0.7
