import copy

import pytest
import torch

from explore57.modules.networks.sizes import NetworkSizes
from explore57.modules.soap import MAX_SIDE, Soap

from support import tiny


def descend(optimizer, loss, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return loss().item()


def skewed_regression():
    """Inputs whose variances differ ten thousandfold, along directions that are not the axes."""
    torch.manual_seed(0)
    inputs = torch.randn(200, 12) * torch.logspace(0, -2, 12) @ torch.linalg.qr(torch.randn(12, 12)).Q
    outputs, weight = inputs @ torch.randn(12, 5), torch.zeros(5, 12, requires_grad=True)
    return weight, lambda: (inputs @ weight.t() - outputs).square().mean()


@pytest.mark.parametrize("shape", [(7,), (MAX_SIDE + 1, MAX_SIDE + 1)])
def test_without_bases_it_is_adam(shape):
    ours, theirs, goal = (
        torch.zeros(shape, requires_grad=True),
        torch.zeros(shape, requires_grad=True),
        torch.randn(shape),
    )
    descend(Soap([ours], lr=0.01, eps=1e-3), lambda: (ours - goal).square().sum(), 30)
    descend(torch.optim.Adam([theirs], 0.01, (0.9, 0.99), 1e-3), lambda: (theirs - goal).square().sum(), 30)
    torch.testing.assert_close(ours, theirs)


def test_it_fits_correlated_inputs_sooner_than_adam():
    weight, loss = skewed_regression()
    ours = descend(Soap([weight], lr=0.01, eps=1e-8), loss, 600)
    weight, loss = skewed_regression()
    assert ours < descend(torch.optim.Adam([weight], 0.01, (0.9, 0.99)), loss, 600) / 2


def test_the_bases_become_the_singular_vectors_of_a_steady_gradient():
    left, right = (torch.linalg.qr(torch.randn(size, 3)).Q for size in (5, 8))
    gradient = (left * torch.tensor([4.0, 2.0, 1.0]) @ right.t()).view(5, 2, 2, 2)
    weight = torch.zeros(5, 2, 2, 2).contiguous(memory_format=torch.channels_last).requires_grad_()
    optimizer = Soap([weight], lr=0.01, eps=1e-8)
    descend(optimizer, lambda: (weight * gradient).sum(), 200)
    for side, vectors in (("rows", left), ("columns", right)):
        overlaps = optimizer.state[weight][side][:, :3].t() @ vectors
        torch.testing.assert_close(overlaps.abs(), torch.eye(3), atol=1e-3, rtol=0)


def test_a_weight_without_gradient_stays_put():
    idle, unused = torch.ones(3, 4, requires_grad=True), torch.ones(3, 4, requires_grad=True)
    descend(Soap([idle, unused], lr=0.1, eps=1e-8), lambda: 0 * idle.sum(), 25)
    assert (idle == 1).all()
    assert (unused == 1).all()


def test_a_loaded_state_continues_exactly():
    weight, loss = skewed_regression()
    optimizer = Soap([weight], lr=0.03, eps=1e-8)
    descend(optimizer, loss, 30)
    saved, start = copy.deepcopy(optimizer.state_dict()), weight.detach().clone()
    uninterrupted = descend(optimizer, loss, 30)
    weight.data, optimizer = start, Soap([weight], lr=0.03, eps=1e-8)
    optimizer.load_state_dict(saved)
    assert descend(optimizer, loss, 30) == uninterrupted


@pytest.mark.parametrize(
    ("embedding", "given", "expected"), [(64, None, 2e-3), (128, None, 2e-3), (512, None, 5e-4), (512, 3e-3, 3e-3)]
)
def test_a_wide_network_takes_smaller_steps_unless_told_otherwise(embedding, given, expected):
    agent, _ = tiny("CartPole-v1", agent={"network": NetworkSizes(embedding=embedding), "learning_rate": given})
    assert agent.configure_optimizers().param_groups[0]["lr"] == expected
