import itertools
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from explore57.datamodules.spec import EnvSpec, Part
from explore57.datamodules.steps import Steps
from explore57.modules.curiosity import (
    E3B,
    ByolExplore,
    CalibratedByol,
    Dimensions,
    EpisodicDimensions,
    FirstVisit,
    NearestNeighbours,
    NewPlace,
    RarePixels,
    Rollout,
    Surprise,
)
from explore57.modules.curiosity.neighbours import neighbour_novelty
from explore57.modules.curiosity.new_place import SAME_PLACE
from explore57.modules.functional.prediction import attribute_errors, slowness_loss
from explore57.modules.repeat_penalty import RepeatPenalty
from explore57.modules.reward import Normalization, Reward, RewardSettings

from support import acting_step


def rollout(embedding, belief, target, action, valid):
    return Rollout(embedding, belief, target, target[:, 1:][valid].mean(0), action, valid, None, None, None)


def episodic(kind, envs, *, features=4, capacity=16, pixels=5):
    """The novelty, and a function that calls it with arrays."""
    novelty = kind(EpisodicDimensions(features, capacity, EnvSpec((Part("pixels", (pixels, 1, 1), "uint8", ()),), 2)))
    novelty.allocate(envs)

    def call(seen, first, reward=0):
        step = Steps(*map(torch.from_numpy, acting_step(np.asarray(seen), np.asarray(first), reward=reward)))
        return novelty(step, step.observation.float()).tolist()

    return novelty, call


@pytest.mark.parametrize("horizon", [1, 3, 12])
@pytest.mark.parametrize(("centered", "max_width"), [(False, None), (True, 5)])
@torch.no_grad()
def test_the_world_model_loss_and_its_attribution_match_a_slow_loop(horizon, centered, max_width):
    batch, length = 3, 9
    model = ByolExplore(
        Dimensions(4, 6, 3, None), horizon, loss_weight=2.0, center_targets=centered, max_width=max_width
    )
    assert model.world_model.recurrence.weight.shape[1] == (max_width or 6)
    valid, action = torch.rand(batch, length) > 0.2, torch.randint(3, (batch, length))
    belief, target = torch.randn(batch, length + 1, 6), torch.randn(batch, length + 1, 4) + 1
    center = target[:, 1:][valid].mean(0) if centered else 0

    errors = {}  # by window, state reached, and steps ahead
    for b, start in itertools.product(range(batch), range(length)):
        for end in range(start + 1, min(start + horizon, length) + 1):
            if valid[b, start:end].all():
                guess = model.world_model(belief[None, b, start], action[None, b, start:end])[0, -1]
                difference = functional.normalize(guess, dim=0) - functional.normalize(target[b, end] - center, dim=0)
                errors[b, end, end - start] = difference.square().sum().item()

    loss, uncertainty, *_ = model(rollout(target, belief, target, action, valid))
    assert loss.item() == pytest.approx(2 * sum(errors.values()) / len(errors), rel=1e-5)
    by_horizon = {k: [error for key, error in errors.items() if key[2] == k] for _, _, k in errors}
    typical = {k: sum(values) / len(values) for k, values in by_horizon.items()}
    for b, time in itertools.product(range(batch), range(length)):
        present = [k for k in typical if (b, time + 1, k) in errors]
        total = sum(errors[b, time + 1, k] for k in present)
        expected = total * sum(typical.values()) / sum(typical[k] for k in present) if present else 0
        assert uncertainty[b, time].item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("horizon", [1, 3])
@torch.no_grad()
def test_the_calibrated_loss_and_surprise_match_a_slow_loop(horizon):
    batch, length = 3, 9
    model = CalibratedByol(Dimensions(4, 6, 3, None), horizon=horizon, loss_weight=2.0, noise_aversion=0.7)
    valid, action = torch.rand(batch, length) > 0.2, torch.randint(3, (batch, length))
    embedding, target = torch.randn(2, batch, length + 1, 4) + 1
    belief, unit = torch.randn(batch, length + 1, 6), functional.normalize(target - target[:, 1:][valid].mean(0), dim=2)

    losses, ratios, precision = [], torch.zeros(batch, length, horizon), torch.zeros(batch, length)
    for b, start, k in itertools.product(range(batch), range(length), range(horizon)):
        if start + k < length and valid[b, start : start + k + 1].all():
            plan = functional.pad(action[b, start : start + k + 1], (0, horizon - k - 1))
            guess, expected = model.world_model(
                torch.cat([belief[b, start], embedding[b, start]]), unit[b, start], plan
            )
            error = (functional.normalize(guess[k], dim=0) - unit[b, start + k + 1]).square().sum()
            ratios[b, start, k], precision[b, start] = error / (expected[k] + 0.02), 1 / (expected[0] + 0.02)
            losses.append(error + 0.1 * (ratios[b, start, k] + math.log(expected[k] + 0.02)))

    loss, uncertainty, trust, _ = model(rollout(embedding, belief, target, action, valid))
    torch.testing.assert_close(loss, 2 * torch.stack(losses).mean())
    torch.testing.assert_close(uncertainty, attribute_errors(ratios, ratios > 0))
    torch.testing.assert_close(trust[valid], (precision[valid] / precision[valid].mean()).clamp(max=1) ** 0.7)


@pytest.mark.parametrize(("method", "prefers_noise"), [(ByolExplore, True), (CalibratedByol, False)])
def test_only_the_calibrated_error_ranks_a_rare_change_above_daily_noise(method, prefers_noise):
    """Action 0 changes nothing and action 1 shows a random view, until action 0 makes a small change."""
    model, views = method(Dimensions(16, 16, 2, None)), torch.randn(8, 16)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)

    def surprise(change):
        action, before = torch.arange(128)[:, None] % 2, views[torch.randint(8, (128,))]
        after = torch.where(action == 0, before + change * torch.randn(128, 16), views[torch.randint(8, (128,))])
        seen = torch.stack([before, after], dim=1)
        return model(rollout(seen, seen, seen, action, action >= 0))

    for _ in range(300):
        optimizer.zero_grad()
        surprise(change=0).loss.backward()
        optimizer.step()
    change, noise = surprise(change=0.5).uncertainty.view(-1, 2).mean(0)
    assert noise > 2 * change if prefers_noise else change > 2 * noise


def test_the_start_of_a_window_earns_as_much_as_its_middle():
    errors = torch.tensor([1.0, 2.0, 4.0]).expand(2, 6, 3)
    valid = (torch.arange(6)[:, None] + torch.arange(3) < 6).expand(2, 6, 3)
    torch.testing.assert_close(attribute_errors(errors, valid), torch.full((2, 6), 7.0))


def rewards(normalization, *batches, is_valid=True):
    settings = RewardSettings(normalization=replace(normalization, decay=0.99))
    reward = Reward(settings, has_episodic=False, embedding_size=1)
    for batch in map(torch.tensor, batches):  # each number on a rank of its own
        valid = torch.full((1,), is_valid)
        reward.update(torch.stack([reward.statistics(value, value, valid, torch.zeros(1)) for value in batch]))
    return reward.lifelong(batch, batch > 0).tolist()


def test_every_form_of_normalisation():
    first, second, sigma = [1.0, 3.0], [2.0, 6.0], 1.872835
    assert rewards(Normalization(), first) == pytest.approx([0, 1])
    assert rewards(Normalization(), first, second) == pytest.approx([0, 1.135458])
    assert rewards(Normalization(threshold="batch"), first, second) == pytest.approx([0, 2 / sigma])
    assert rewards(Normalization(threshold="none"), first, second) == pytest.approx([2 / sigma, 6 / sigma])
    mean = (0.99 * 2 + 4) / 1.99
    standardized = rewards(Normalization(threshold="none", standardize=True), first, second)
    assert standardized == pytest.approx([(2 - mean) / sigma, (6 - mean) / sigma])


def test_there_is_no_reward_before_there_are_statistics_and_padding_makes_none():
    assert rewards(Normalization(), [1.0, 3.0], is_valid=False) == [0, 0]


@pytest.mark.parametrize(
    ("has_episodic", "has_lifelong", "floor", "expected"),
    [
        (True, True, 1, [1, 5, 0]),
        (True, True, 0.5, [0.75, 4.5, 0]),
        (False, True, 1, [1, 9, 2]),
        (True, False, 1, [0.5, 1, 0]),
        (False, False, 1, [0, 0, 0]),
    ],
)
def test_the_two_factors_join_as_in_ngu_and_stand_alone(has_episodic, has_lifelong, floor, expected):
    settings = RewardSettings(reward_floor=floor, intrinsic_scale=1, normalization=Normalization(threshold="none"))
    reward, never = Reward(settings, has_episodic=has_episodic, embedding_size=1), torch.zeros(3).bool()
    reward.update(torch.tensor([[0, 1, 0, 1, 0]]).double())  # a sigma of 1
    steps = Steps(None, None, torch.zeros(3), torch.tensor([0.5, 1.0, 0.0]), never, never)
    surprise = Surprise(0, torch.tensor([1.0, 9.0, 2.0])) if has_lifelong else None
    assert reward(steps, surprise).intrinsic.tolist() == pytest.approx(expected)


def test_the_elliptical_bonus_matches_a_matrix_inverse():
    envs, rng = 3, np.random.default_rng(0)
    (_, call), earlier, paid = episodic(E3B, envs), [[] for _ in range(envs)], []
    for step in range(100):
        first, features = (rng.random(envs) < 0.05) | (step == 0), rng.normal(size=(envs, 4)).astype(np.float32)
        earlier, raw = [[] if first[env] else earlier[env] for env in range(envs)], np.zeros(envs)
        for env, f in enumerate(features.astype(float)):
            raw[env] = f @ np.linalg.inv(0.1 * np.eye(4) + sum(np.outer(old, old) for old in earlier[env])) @ f
            earlier[env].append(f)
        paid += list(raw[~first])
        assert call(features, first) == pytest.approx(raw * ~first / np.mean(paid or 1))


def test_too_many_close_neighbours_pay_nothing():
    assert neighbour_novelty(torch.zeros(4)).item() == pytest.approx(1 / 2.001)
    assert neighbour_novelty(torch.zeros(70)).item() == 0


def test_nearest_neighbours_match_lists():
    envs, capacity = 3, 16
    neighbours, call = episodic(NearestNeighbours, envs, capacity=capacity)
    memories, total, count = [[] for _ in range(envs)], 0.0, 0.0

    def ngu(distances):
        return 1 / (math.sqrt(sum(1e-4 / (max(d - 0.008, 0) + 1e-4) for d in distances)) + 0.001)

    for step in range(120):
        first, points = (torch.rand(envs) < 0.04) | (step == 0), torch.randint(3, (envs, 4), dtype=torch.uint8)
        memories = [[] if first[env] else memories[env][-capacity:] for env in range(envs)]
        nearest = [
            sorted(math.dist(point, old) ** 2 for old in memory)[:10]
            for point, memory in zip(points.tolist(), memories, strict=True)
        ]
        total, count = 0.99 * total + sum(map(sum, nearest)), 0.99 * count + sum(map(len, nearest))
        expected = [ngu([d * count / total for d in near] + [1] * (10 - len(near))) / ngu([1] * 10) for near in nearest]
        assert call(points, first) == pytest.approx(expected, rel=1e-3)
        neighbours.decay(161)
        for point, memory in zip(points.tolist(), memories, strict=True):
            memory.append(point)


def test_places_match_lists():
    envs, capacity, rng = 3, 5, np.random.default_rng(0)
    (places, _), found, revisits = episodic(NewPlace, envs, features=3, capacity=capacity), [[]] * envs, 0
    paid, repayments = [set() for _ in range(envs)], 0
    for step in range(800):
        first, features = (rng.random(envs) < 0.04) | (step == 0), rng.normal(size=(envs, 3))
        reward = torch.tensor(rng.choice([-1, 0, 1], envs, p=[0.2, 0.6, 0.2]))
        place, pays = places.visit(Steps(None, None, reward, None, torch.tensor(first), None), torch.tensor(features))
        for env, point in enumerate(features / np.linalg.norm(features, axis=1, keepdims=True)):
            found[env] = [] if first[env] else found[env]
            remembered = list(enumerate(found[env]))[-capacity:]
            cosine, nearest = max(((centre @ point, number) for number, centre in remembered), default=(-1, None))
            if first[env] or reward[env] > 0:
                paid[env].clear()
            expected = nearest if cosine >= SAME_PLACE else len(found[env])
            assert (place[env], pays[env]) == (expected, expected not in paid[env])
            found[env] += [point] * bool(cosine < SAME_PLACE)
            revisits += expected in paid[env]
            repayments += cosine >= SAME_PLACE and expected not in paid[env]
            paid[env].add(expected)
    assert min(revisits, repayments) > 15


def test_rare_pixels_match_sets():
    envs, size, rng = 3, 5, np.random.default_rng(0)
    (pixels, call), sightings, episodes, halvings = episodic(RarePixels, envs), Counter(), 0, 0
    seen, stage = [set() for _ in range(envs)], [0] * envs
    for step in range(1500):
        first, frames = (rng.random(envs) < 0.06) | (step == 0), rng.integers(256, size=(envs, size), dtype=np.uint8)
        reward = rng.choice([-1, 0, 1], envs, p=[0.1, 0.6, 0.3])
        pixels.decay(envs)
        if episodes >= 150:
            episodes, halvings = episodes // 2, halvings + 1
            sightings = Counter({atom: count // 2 for atom, count in sightings.items()})
        episodes += first.sum()
        begins, new = first | (reward > 0), []
        for env in range(envs):
            if begins[env]:
                seen[env], stage[env] = set(), 0 if first[env] else (stage[env] + 1) % 8
            new.append({(stage[env], place, int(value) // 32) for place, value in enumerate(frames[env])} - seen[env])
            seen[env] |= new[env]
            sightings.update(new[env])
        expected = [math.log1p(sum(episodes / sightings[atom] for atom in atoms) / 100) for atoms in new]
        assert call(frames, first, reward) == pytest.approx(expected * ~begins)
    assert halvings > 1


def test_repeat_penalties_and_first_visits_match_lists():
    envs, actions, costs, rng = 3, 4, np.array([0, 0.5, 2]), np.random.default_rng(0)
    penalty, (_, visit) = RepeatPenalty(envs, actions, capacity=8, costs=costs), episodic(FirstVisit, envs)
    taken, action = [[] for _ in range(envs)], np.zeros(envs, int)
    for step in range(200):
        first, arm = (rng.random(envs) < 0.04) | (step == 0), rng.integers(3, size=envs)
        observation = rng.integers(2, size=(envs, 3), dtype=np.uint8)
        lost, is_new = (
            penalty(acting_step(observation, first, action), observation @ [1, 2, 4], arm),
            visit(observation, first),
        )
        action = rng.integers(actions, size=envs)
        for env, seen in enumerate(observation.tolist()):
            taken[env] = [] if first[env] else taken[env]
            counts = np.array([taken[env].count((seen, each)) for each in range(actions)])
            np.testing.assert_allclose(lost[env], costs[arm[env]] * counts)
            assert is_new[env] == all(seen != old for old, _ in taken[env])
            taken[env].append((seen, action[env]))


def test_both_forget_the_oldest_observation_of_a_long_episode():
    penalty, (_, visit) = RepeatPenalty(1, 2, capacity=3, costs=np.ones(1)), episodic(FirstVisit, 1, capacity=3)
    for seen, is_new in zip(np.array([1, 2, 3, 1, 4, 1]).reshape(-1, 1, 1), [1, 1, 1, 0, 1, 1], strict=True):
        assert visit(seen, False) == [is_new]
        assert penalty(acting_step(seen, False), seen[0], [0]).any() != is_new


def test_slowness_pulls_on_small_changes_that_the_action_does_not_explain():
    def pull(angle, logit):
        angle = torch.tensor(angle, requires_grad=True)
        features = torch.stack([torch.tensor([1.0, 0.0]), torch.stack([angle.cos(), angle.sin()])])[None]
        action = torch.zeros(1, 1, dtype=torch.long)
        slowness_loss(features, torch.tensor([[[logit, 0.0]]]), action, action == 0).backward()
        return angle.grad.item()

    assert pull(0.3, logit=0.0) > 10 * pull(1.6, logit=0.0) > 0
    assert pull(0.3, logit=0.0) > 100 * pull(0.3, logit=8.0)
