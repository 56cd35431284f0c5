"""The methods that the default agent is compared with: each against a slow loop, and by what it pays for."""

import itertools
import math
from copy import deepcopy
from functools import partial

import pytest
import torch
from torch.nn import functional

from explore57.datamodules.spec import Part
from explore57.modules.curiosity import ByolExplore, CalibratedByol, Dimensions, Hindsight, Icm, Rnd, Rollout, Snd, Spr
from explore57.modules.curiosity.spr import augmented
from explore57.modules.networks.encoders import Encoder, EncoderInputs
from explore57.modules.networks.residual import ResidualEncoder

from support import TINY_NETWORK

SIZE, ACTIONS, BATCH, LENGTH = 16, 3, 4, 7
PIXELS, PLACES = Part("pixels", (44, 44, 1), "uint8", (255.0,)), Part("categories", (1,), "uint8", (16,))
STEPS = list(itertools.product(range(BATCH), range(LENGTH)))


def build(method, part, kind=Encoder, **settings):
    new_encoder = partial(kind, EncoderInputs([part], TINY_NETWORK))
    return method(Dimensions(SIZE, SIZE, ACTIONS, new_encoder), **settings), new_encoder()


def rollout_of(encoder, observation, action, valid):
    embedding = encoder(observation)
    target = deepcopy(encoder).requires_grad_(False)
    mean = embedding.detach()[:, 1:][valid].mean(0)
    return Rollout(embedding, embedding.tanh(), embedding.detach(), mean, action, valid, observation, encoder, target)


def random_rollout(encoder):
    observation = torch.randint(16, (BATCH, LENGTH + 1, encoder.parts[0].num_bytes), dtype=torch.uint8)
    return rollout_of(encoder, observation, torch.randint(ACTIONS, (BATCH, LENGTH)), torch.rand(BATCH, LENGTH) > 0.2)


def one_by_one(function):
    return torch.stack([function(b, t) for b, t in STEPS]).view(BATCH, LENGTH)


def one_hot(action):
    return torch.eye(ACTIONS)[action]


def test_rnd_matches_a_slow_loop_on_whitened_frames():
    model, encoder = build(Rnd, PIXELS)
    rollout, earlier = random_rollout(encoder), [random_rollout(encoder).observation for _ in range(3)]
    for observation in earlier:
        model.update(observation, lambda moments: moments)
    seen = torch.cat([observation[:, -1] for observation in earlier]) / 255

    def error(b, t):
        white = (rollout.observation[b, t + 1] / 255 - seen.mean(0)) / (seen.var(0, correction=0) + 1e-4).sqrt()
        frame = [255 * white.clamp(-5, 5).view(1, *PIXELS.shape)]
        return functional.mse_loss(model.head(model.predictor.embed(frame)), model.target.embed(frame))

    errors = one_by_one(error)
    torch.testing.assert_close(model(rollout)[:2], (errors[rollout.valid].mean(), errors), rtol=1e-3, atol=1e-4)


def test_snd_adds_vicreg_and_only_that_trains_its_target():
    model, encoder = build(Snd, PLACES)
    rollout = random_rollout(encoder)
    loss, errors, *_ = model(rollout)
    target = model.target(rollout.observation)
    features, covariance = target.flatten(0, 1), target.flatten(0, 1).t().cov()
    vicreg = one_by_one(lambda b, t: functional.mse_loss(target[b, t], target[b, t + 1]))[rollout.valid].mean()
    vicreg += sum((1 - (feature.var() + 1e-4).sqrt()).relu() for feature in features.t()) / SIZE
    vicreg += sum(covariance[i, j] ** 2 for i, j in itertools.permutations(range(SIZE), 2)) / SIZE / 25
    torch.testing.assert_close(loss, errors[rollout.valid].mean() + vicreg)
    torch.testing.assert_close(*(torch.autograd.grad(each, list(model.target.parameters())) for each in (loss, vicreg)))


def test_icm_matches_a_slow_loop_and_only_the_inverse_loss_trains_its_encoder():
    model, encoder = build(Icm, PLACES)
    rollout = random_rollout(encoder)
    features, action = model.encoder(rollout.observation), rollout.action

    def forward(b, t):
        guess = model.forward_model(torch.cat([features[b, t], one_hot(action[b, t])]))
        return functional.mse_loss(guess, features[b, t + 1])

    def inverse(b, t):
        return functional.cross_entropy(model.inverse_model(features[b, t : t + 2].flatten()), action[b, t])

    errors, inverse_loss = one_by_one(forward), 0.8 * one_by_one(inverse)[rollout.valid].mean()
    loss, uncertainty, *_ = model(rollout)
    torch.testing.assert_close((loss, uncertainty), (inverse_loss + 0.2 * errors[rollout.valid].mean(), errors))
    weights = list(model.encoder.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(each, weights) for each in (loss, inverse_loss)))


def test_hindsight_matches_a_slow_loop_and_its_critic_opposes_its_generator():
    model, encoder = build(Hindsight, PLACES, loss_weight=1, hint=5)
    rollout = random_rollout(encoder)
    with torch.random.fork_rng():
        noise = torch.randn(BATCH, LENGTH, 5)
    loss, uncertainty, *_ = model(rollout)
    outcome = rollout.target_embedding[:, 1:] - rollout.target_embedding[:, 1:][rollout.valid].mean(0)
    known = torch.cat([rollout.belief[:, :-1], rollout.embedding[:, :-1], one_hot(rollout.action)], dim=-1)
    hint = model.generator(torch.cat([known, outcome, noise], dim=-1))

    def reconstruction(b, t):
        guess = model.reconstructor(torch.cat([known[b, t], hint[b, t]]))
        return 2 - 2 * torch.cosine_similarity(guess, outcome[b, t], dim=0)

    def contrast(b, t):
        fits = (2 * torch.cosine_similarity(model.situation_critic(known[b, t]), model.hint_critic(hint[:, t]))).exp()
        return (fits[b] / fits.mean()).log()

    reward, dependence = one_by_one(reconstruction) + one_by_one(contrast), one_by_one(contrast)
    torch.testing.assert_close(uncertainty, reward)
    for player, objective in ((model.generator, reward), (model.hint_critic, -dependence)):
        gradients = partial(torch.autograd.grad, inputs=list(player.parameters()), retain_graph=True)
        torch.testing.assert_close(gradients(loss), gradients(objective[rollout.valid].mean()))


@pytest.mark.parametrize(("part", "kind"), [(PIXELS, Encoder), (PIXELS, ResidualEncoder), (PLACES, Encoder)])
def test_spr_matches_a_slow_loop_trains_the_shared_encoder_and_pays_nothing(part, kind):
    model, encoder = build(Spr, part, kind, horizon=3, loss_weight=2, augment=False)
    rollout, errors = random_rollout(encoder), []
    for b, start in itertools.product(range(BATCH), range(0, LENGTH, 3)):
        features = encoder.features(encoder.decode(rollout.observation[None, None, b, start]))
        for t in itertools.takewhile(rollout.valid[b].__getitem__, range(start, min(start + 3, LENGTH))):
            features = model.transition(features, rollout.action[None, b, t])
            guess = model.predictor(encoder.join(features))[0]
            errors.append(2 - 2 * torch.cosine_similarity(guess, rollout.target_embedding[b, t + 1], dim=0))
    loss, uncertainty, *_ = model(rollout)
    torch.testing.assert_close(loss, 2 * torch.stack(errors).mean(), rtol=1e-4, atol=1e-5)
    assert all(gradient.any() for gradient in torch.autograd.grad(loss, list(encoder.parameters())))
    assert not uncertainty.any()
    assert isinstance(model.transition.layers[0], torch.nn.Conv2d) == (part is PIXELS)
    model.augment = True
    assert (model(rollout).loss != loss) == (part is PIXELS)


def test_augmentation_is_a_crop_of_the_padded_frame_at_another_brightness():
    frames, corners = torch.rand(40, 12, 10, 2) + 1, set()
    padded = functional.pad(frames.permute(0, 3, 1, 2), (4,) * 4, mode="replicate").permute(0, 2, 3, 1)
    for frame, result in zip(padded, augmented(frames), strict=True):
        ratios = {(y, x): result / frame[y : y + 12, x : x + 10] for y in range(9) for x in range(9)}
        (corner,) = [corner for corner, ratio in ratios.items() if ratio.std() < 1e-5]
        assert math.isclose(ratios[corner].mean(), 1, abs_tol=0.101)
        corners.add(corner)
    assert len(corners) > 20


def trained(method, walk):
    """The method's surprise as a function of a walk, after it has learned from `walk`."""
    model, encoder = build(method, PLACES)
    encoder.requires_grad_(False)
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], 3e-3)

    def surprise(places, action):
        return model(rollout_of(encoder, places.byte().unsqueeze(-1), action, action >= 0))

    for _ in range(200):
        optimizer.zero_grad()
        surprise(*walk()).loss.backward()
        optimizer.step()
    return surprise


def ring(start):
    """Steps round the 8 places from `start` on."""
    action = torch.randint(ACTIONS, (32, 4))
    return start + torch.cat([torch.randint(8, (32, 1)), action], dim=1).cumsum(1) % 8, action


@pytest.mark.parametrize("method", [ByolExplore, CalibratedByol, Hindsight, Icm, Rnd, Snd])
def test_what_was_seen_often_pays_less_than_what_is_new(method):
    surprise = trained(method, partial(ring, 0))
    assert surprise(*ring(8)).uncertainty.mean() > 3 * surprise(*ring(0)).uncertainty.mean().abs()


def ring_with_tv():
    """One step, in which action 0 shows one of 8 further places at random."""
    places, action = ring(0)
    places[:, 1] = torch.where(action[:, 0] == 0, 8 + torch.randint(8, (32,)), places[:, 1])
    return places[:, :2], action[:, :1]


@pytest.mark.parametrize(("method", "is_drawn"), [(ByolExplore, True), (Hindsight, False), (CalibratedByol, False)])
def test_noise_keeps_paying_only_under_the_plain_prediction_error(method, is_drawn):
    places, action = map(torch.cat, zip(*(ring_with_tv() for _ in range(8)), strict=True))
    _, uncertainty, trust, _ = trained(method, ring_with_tv)(places, action)
    noise, rest = ((trust * uncertainty)[chosen].mean() for chosen in (action == 0, action != 0))
    assert noise - rest > 0.8 if is_drawn else noise - rest < 0.3
