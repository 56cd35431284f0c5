"""The graphed paths against the plain ones. `make gpu` runs these."""

import copy
import json

import numpy as np
import pytest
import torch

from explore57.modules.cuda_graphs import graph_forward_and_backward
from explore57.modules.curiosity import ByolExplore

from support import curve, finish, fit, launch, random_batch, summary, tiny, wake_heads

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 0.005), (True, 0.03)])
def test_the_graphed_update_matches_float32_on_the_cpu(mixed, tolerance):
    plain, _ = tiny("toy_envs:Noise-v0", {"space": "grey"}, agent={"lifelong": lambda sizes: ByolExplore(sizes, 3)})
    wake_heads(plain)
    fast, graphed = copy.deepcopy(plain).cuda(), None
    for _ in range(3):  # new batches, weights and statistics must all reach the graph
        batch = random_batch(plain.spec, plain.state_size, batch_size=16)
        on_gpu = batch._make(field.cuda() for field in batch)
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
        plain.normalizer.update(updates[0].uncertainty_moments)
        fast.load_state_dict(plain.state_dict())


@pytest.mark.parametrize("episodic", ["first_visit", "nearest_neighbours"])
def test_the_graphed_policy_matches_the_cpus(episodic):
    agent, data = tiny("CartPole-v1", agent={"episodic": episodic}, steps=16)
    fit(agent, data)
    wake_heads(agent)
    plain = copy.deepcopy(agent.targets)
    policies = [agent.make_policy(5, with_novelty=True)]
    policies[0]._mix = plain.mixed  # the agent's own is about to move
    policies.append(agent.cuda().make_policy(5, with_novelty=True))
    rng = np.random.default_rng(0)
    for step in range(40):
        if step == 20:
            wake_heads(agent)
            for policy in policies:
                policy.refresh()
        observation = rng.integers(2, size=(5, 4)).astype(np.float32).view(np.uint8)
        first = (rng.random(5) < 0.1) | (step == 0)
        inputs = observation, rng.integers(2, size=5), rng.random(5), first, rng.integers(4, size=5)
        for expected, result in zip(*(policy(*inputs) for policy in policies), strict=True):
            np.testing.assert_allclose(result, expected, rtol=0.02, atol=2e-3)
    np.testing.assert_allclose(*(policy.recurrent_state() for policy in policies), atol=5e-3)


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
