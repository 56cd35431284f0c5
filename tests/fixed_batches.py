"""Weights and batches that depend on nothing but their names, so that two versions of the code can share them."""

import zlib

import numpy as np
import torch

TASKS = ["gym", "minigrid", "deep-sea", "atari", "atari-small"]
METHODS = ["agent57", "byol-explore", "hindsight", "icm", "no-bonus", "rnd", "snd", "spr"]
PRESETS = [*TASKS, *(f"{task} {method}" for task in ("minigrid", "atari") for method in METHODS)]
NARROW = "--model.network={channels: [4, 4, 4], embedding: 16, state: 16, hidden: 16}"
WINDOWS, LENGTH, BURN_IN = 3, 12, 2
MOMENTS = [2.0, 3.0, 5.0]  # count, sum and sum of squares of earlier uncertainties


def flags(presets):
    return [*(f"--config={name}" for name in presets.split()), NARROW, "--trainer.accelerator=cpu"]


def noise(name, shape):
    return torch.from_numpy(np.random.default_rng(zlib.crc32(name.encode())).normal(size=shape)).float()


def fix_weights(agent):
    for name, weight in agent.named_parameters():
        weight.data.copy_(noise(name, weight.shape) / max(weight[0].numel(), 2) ** 0.5)


def fixed_fields(spec, state_size):
    rng, shape = np.random.default_rng(0), (WINDOWS, LENGTH)
    parts = [
        (rng.random((*shape, *part.shape)) * part.scale).astype(part.dtype).reshape(*shape, -1).view(np.uint8)
        for part in spec.parts
    ]
    first = rng.random(shape) < 0.15
    fields = {
        "observation": np.concatenate(parts, axis=-1),
        "action": rng.integers(spec.num_actions, size=shape),
        "reward": 3 * rng.normal(size=shape).astype(np.float32),
        "novelty": rng.random(shape, np.float32),
        "first": first,
        "terminal": np.roll(first, -1, 1) & ~first,
        "state": np.tanh(rng.normal(size=(WINDOWS, state_size))).astype(np.float32),
        "weight": rng.random(WINDOWS, np.float32),
        "age": np.zeros(WINDOWS, np.float32),
        "key": np.arange(WINDOWS),
    }
    return {name: torch.from_numpy(value) for name, value in fields.items()}


def digest(agent, loss, priorities):
    """The loss, the priorities, and for each trained part its gradient's norm and a random projection of it."""
    loss.backward()
    parts = {}
    for name, weight in agent.named_parameters():
        if weight.grad is not None:
            square, projection = parts.get(part := name.split(".")[0], (0, 0))
            along = weight.grad * noise(f"along {name}", weight.shape)
            parts[part] = square + weight.grad.square().sum().item(), projection + along.sum().item()
    gradients = [each for part in sorted(parts) for each in (parts[part][0] ** 0.5, parts[part][1])]
    return [loss.item(), *priorities.tolist(), *gradients]
