"""The graphed paths against the plain ones. `make gpu` runs these."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Callback
from lightning_utilities import apply_to_collection

from explore57.callbacks.evaluation import Evaluation
from explore57.modules.cuda_graphs import graph_forward_and_backward
from explore57.modules.curiosity import E3B, ByolExplore, CalibratedByol, Hindsight, Icm, OptimisticByol, Rnd, Snd, Spr

from support import acting_step, curve, finish, fit, launch, random_batch, summary, tiny, wake_heads

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 0.005), (True, 0.03)])
def test_the_graphed_update_matches_float32_on_the_cpu(mixed, tolerance):
    plain, _ = tiny("toy_envs:Noise-v0", {"space": "grey"}, agent={"lifelong": lambda sizes: ByolExplore(sizes, 3)})
    wake_heads(plain)
    fast, graphed = copy.deepcopy(plain).cuda(), None
    for _ in range(3):  # new batches, weights and statistics must all reach the graph
        batch = random_batch(plain.spec, plain.state_size, batch_size=16)
        on_gpu = apply_to_collection(batch, torch.Tensor, torch.Tensor.cuda)
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed):
            graphed = graphed or graph_forward_and_backward(fast, on_gpu, 2)
            updates = plain(batch, 2), graphed(on_gpu)
        gradients = []
        for agent, update in zip((plain, fast), updates, strict=True):
            weights = [weight for weight in agent.parameters() if weight.requires_grad]
            gradients.append(torch.cat([each.flatten().cpu() for each in torch.autograd.grad(update.loss, weights)]))
        assert updates[1].loss.item() == pytest.approx(updates[0].loss.item(), rel=tolerance)
        assert torch.cosine_similarity(*gradients, dim=0) > 1 - tolerance
        wake_heads(plain)
        plain.reward.update(updates[0].reward_statistics[None])
        fast.load_state_dict(plain.state_dict())


@pytest.mark.parametrize("episodic", ["new_place", "first_visit", "nearest_neighbours", E3B])
def test_the_graphed_policy_matches_the_cpus(episodic):
    agent, data = tiny("CartPole-v1", agent={"episodic": episodic}, steps=16)
    fit(agent, data)
    wake_heads(agent)
    plain = copy.deepcopy(agent.targets)
    agent.lifelong.optimism.log_error.data.fill_(-1)  # so that optimism shows in the values
    policies = [agent.make_policy(5, with_novelty=True, collector=0)]
    policies[0]._mixed = plain.mixed  # the agent's own is about to move
    policies.append(agent.cuda().make_policy(5, with_novelty=True, collector=0))
    rng = np.random.default_rng(0)
    for step in range(40):
        if step == 20:
            wake_heads(agent)
            policies[0]._sums = dict(agent.episodic.named_buffers())  # moving the agent has replaced its buffers
            for policy in policies:
                policy.refresh()
        observation = rng.integers(2, size=(5, 4)).astype(np.float32).view(np.uint8)
        first = (rng.random(5) < 0.1) | (step == 0)
        inputs = acting_step(observation, first, rng.integers(2, size=5), rng.random(5)), rng.integers(4, size=5)
        for expected, result in zip(*(policy(*inputs) for policy in policies), strict=True):
            np.testing.assert_allclose(result, expected, rtol=0.02, atol=2e-3)
    np.testing.assert_allclose(*(policy.recurrent_state() for policy in policies), atol=5e-3)


class WithASpareWeight(CalibratedByol):
    def __init__(self, dimensions):
        super().__init__(dimensions)
        self.spare = torch.nn.Parameter(torch.zeros(3))


@pytest.mark.parametrize("method", [OptimisticByol, ByolExplore, Hindsight, Icm, Rnd, Snd, Spr, WithASpareWeight])
def test_every_method_trains_under_the_graph(method):
    agent, data = tiny("toy_envs:Noise-v0", {"space": "grey"}, agent={"lifelong": method}, steps=400)
    assert fit(agent, data, accelerator="cuda", precision="bf16-mixed").global_step == 22
    assert agent.reward.mean_square.isfinite()
    assert agent.q_network.extrinsic_head.output.weight.any()


def test_forty_evaluations_share_one_stream_that_no_collector_has(monkeypatch):
    agent, data = tiny("CartPole-v1", steps=640)
    streams, make_policy = [], agent.make_policy

    def watched(*args, **kwargs):
        streams.append((policy := make_policy(*args, **kwargs))._step._stream.cuda_stream)
        return policy

    monkeypatch.setattr(agent, "make_policy", watched)
    fit(agent, data, [Evaluation(every=16, episodes=1)], accelerator="cuda")
    collector, *evaluations = streams
    assert len(evaluations) == 40
    assert len(set(evaluations)) == 1
    assert collector not in evaluations


def test_an_extended_run_captures_its_update_before_any_collector_starts():
    class Check(Callback):
        def on_train_epoch_start(self, trainer, pl_module):
            assert pl_module._graphed

    fit(*tiny("CartPole-v1", steps=200, replay_dir=Path("replay")), accelerator="cuda").save_checkpoint("run.ckpt")
    agent, data = tiny("CartPole-v1", steps=400, replay_dir=Path("replay"))
    assert fit(agent, data, [Check()], ckpt_path="run.ckpt", accelerator="cuda").global_step == 22


def test_collector_threads_use_their_ranks_gpu():
    agent, data = tiny("CartPole-v1", steps=32)
    last, used = torch.cuda.device_count() - 1, []

    class Ask(Callback):
        def on_train_end(self, trainer, pl_module):
            used.append(data.rounds._pool.submit(torch.cuda.current_device).result())

    fit(agent, data, [Ask()], accelerator="cuda", devices=[last])
    assert used == [last]


def test_a_policys_outputs_outlast_its_next_step():
    agent, _ = tiny("CartPole-v1")
    wake_heads(agent)
    policy, rng = agent.cuda().make_policy(2, with_novelty=True), np.random.default_rng(0)
    steps = [acting_step(rng.random((2, 4), np.float32).view(np.uint8), time == 0) for time in range(3)]
    outputs = [policy(step, np.zeros(2, int)) for step in steps]
    assert not any(np.shares_memory(*pair) for pair in zip(*outputs[1:], strict=True))


def test_atari_trains_under_nccl_then_continues_and_evaluates(store):
    fit_atari = ["fit", "--config", "atari", "--run_dir", "run", "--data.num_envs", 12, "--data.warmup", 2000]
    fit_atari += ["--data.env_kwargs", '{"max_num_frames_per_episode": 1000}']
    devices = min(torch.cuda.device_count(), 2)
    output = finish(launch(*fit_atari, "--steps", 12_000, "--trainer.strategy", "ddp", "--trainer.devices", devices))
    assert f"{devices} x cuda in bf16-mixed" in output
    finish(launch(*fit_atari, "--steps", 24_000, "--trainer.strategy", "auto", "--trainer.devices", 1))
    assert summary("run")["env_steps"] == summary("run")["replay_steps"] == 24_000
    losses = [value for _, value in curve("run", "loss/world_model")]
    assert losses[-1] < losses[0]
    assert json.loads(finish(launch("test", "--run_dir", "run", "--episodes", 3)).splitlines()[-1])["episodes"] == 3
