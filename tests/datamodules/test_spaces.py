"""Observation and action spaces of every kind, and the wrappers that make them."""

import inspect

import gymnasium as gym
import minigrid.wrappers
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers

from explore57.datamodules.envs.actions import joint_actions, legal_actions
from explore57.datamodules.envs.packed import PackedEnv
from explore57.datamodules.envs.task import open_task
from explore57.datamodules.replay.chunks import compress, decompress_into
from explore57.datamodules.spec import Packing
from explore57.errors import InputError
from explore57.modules.networks.encoders import Encoder, EncoderInputs

from support import TINY_NETWORK
from wild_envs import Quiz


def box(high, shape, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


@pytest.mark.parametrize(
    ("space", "kind", "shape", "kind_in_format_2"),
    [
        (box(255, (4, 36, 40, 3)), "pixels", (36, 40, 12), "vector"),
        (box(255, (4, 3, 36, 40)), "pixels", (36, 40, 12), "vector"),
        (box(255, (12, 60, 80)), "pixels", (60, 80, 12), "vector"),
        (box(255, (60, 80, 12)), "pixels", (60, 80, 12), "pixels"),
        (box(255, (32, 32, 3)), "planes", (32, 32, 3), "vector"),
        (box(1, (10, 10, 10), bool), "planes", (10, 10, 10), "vector"),
        (box(1, (4, 4, 16), np.float32), "planes", (4, 4, 16), "vector"),
        (spaces.MultiBinary([6, 7, 2]), "planes", (6, 7, 2), "vector"),
        (box(5976, (21, 79), np.int16), "grid", (21, 79, 1), "vector"),
        (box(255, (4, 128)), "vector", (512,), "vector"),
        (box(1, (20, 20)), "vector", (400,), "vector"),
    ],
)
def test_each_layout_gets_a_fitting_encoder_and_a_stored_run_keeps_its_own(space, kind, shape, kind_in_format_2):
    (part,) = PackedEnv(Quiz(space)).env_spec.parts
    assert (part.kind, part.shape) == (kind, shape)
    assert PackedEnv(Quiz(space), Packing(env_format=2)).env_spec.parts[0].kind == kind_in_format_2


def draw_space(rng, depth=0):
    kind = rng.choice(["dict", "tuple"] * (depth < 2) + ["box"] * 5 + ["discrete", "several", "binary"])
    if kind in ("dict", "tuple"):
        children = [draw_space(rng, depth + 1) for _ in range(rng.integers(1, 4))]
        return spaces.Tuple(children) if kind == "tuple" else spaces.Dict(dict(zip("abc", children, strict=False)))
    shape = tuple(int(side) for side in rng.choice([1, 2, 3, 6], rng.integers(5)))
    if kind == "discrete":
        return spaces.Discrete(rng.integers(1, 400), start=rng.integers(-300, 300))
    if kind == "several":
        return spaces.MultiDiscrete(rng.integers(1, 300, shape[:2] or 1), start=rng.integers(-9, 9, shape[:2] or 1))
    if kind == "binary":
        return spaces.MultiBinary(list(shape) or 1)
    shape = (*shape[:1], 36, 37, *shape[1:2]) if rng.random() < 0.2 else shape
    dtype = np.dtype(
        rng.choice(["bool", "uint8", "int8", "int16", "uint16", "int32", "int64", "float16", "float32", "float64"])
    )
    low, high = -int(rng.choice([0, 0, 3, 100, 40_000])), int(rng.choice([1, 5, 255, 3000, 2**30]))
    limits = (
        (0, 1)
        if dtype.kind == "b"
        else (-6e4, 6e4)
        if dtype.kind == "f"
        else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return spaces.Box(max(low, limits[0]), min(high, limits[1]), shape, dtype.type)


def leaves(space, value):
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
            yield from leaves(space[key], value[key])
    else:
        yield np.asarray(value, float), np.broadcast_to(getattr(space, "start", getattr(space, "low", 0)), space.shape)


@pytest.mark.parametrize("seed", range(60))
def test_any_observation_survives_packing_replay_and_decoding(seed):
    space = draw_space(np.random.default_rng(seed))
    space.seed(seed)
    env, observation = PackedEnv(Quiz(space)), space.sample()
    row = env.pack(observation, {})
    decompress_into(replayed := np.zeros((1, 1, len(row)), np.uint8), compress(row[None, None])[None])
    encoder = Encoder(EncoderInputs(env.env_spec.parts, TINY_NETWORK))
    decoded = encoder.decode(torch.from_numpy(replayed))
    for (value, start), part, got in zip(leaves(space, observation), encoder.parts, decoded, strict=True):
        value = value - start * (part.kind in ("grid", "categories"))
        orders = [value.ravel()] + [np.moveaxis(value, (i, i + 1), (0, 1)).ravel() for i in range(value.ndim - 1)]
        assert any(np.array_equal(got.numpy().ravel(), order.astype(part.dtype)) for order in orders)
        assert np.allclose(np.sort(got.numpy().ravel()), np.sort(value.ravel()), rtol=1e-7)
    assert encoder.embed(decoded).isfinite().all()


def test_stacked_frames_keep_their_pixels_in_place():
    space = box(255, (4, 36, 40, 3))
    frames = space.sample()
    packed = PackedEnv(Quiz(space)).pack(frames, {}).reshape(36, 40, 12)
    assert np.array_equal(packed, np.concatenate(frames, axis=-1))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Shares", "observation has fractions, and its space is uint8"),
        ("Overflow", "observation lies outside its observation space"),
        ("Huge", "observation is not finite in float32"),
        ("Turned", r"has the shape \(3, 2\), and its space has \(2, 3\)"),
        ("Limbs", "2,187 joint actions, over 1,024: --data.action_bins 2 would fit"),
        ("Objectives", "its reward must be one number"),
    ],
)
def test_what_cannot_be_learned_from_is_refused_by_name(name, message):
    with pytest.raises(InputError, match=f"{name}-v0: .*{message}"):
        open_task(f"wild_envs:{name}-v0", {})


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (spaces.MultiDiscrete([[2, 3]], start=[[1, -1]]), 6),
        (spaces.MultiBinary(4), 16),
        (spaces.Box(np.float32([-1, 0, 5]), np.float32([1, 4, 5])), 9),
        (spaces.Box(-1, 2, (), np.int64), 4),
        (spaces.Dict(move=spaces.Discrete(3), aim=spaces.Tuple([spaces.MultiBinary(1), spaces.Box(0, 1, (1,))])), 18),
    ],
)
def test_joint_actions_are_distinct_members_of_the_space(space, count):
    env = PackedEnv(Quiz(action_space=space))
    assert all(action in space for action in env.actions)
    assert [env.index(action) for action in env.actions] == list(range(count))


def test_a_mask_for_each_axis_allows_their_combinations():
    space, mask = spaces.MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 0, 1]))
    for form in (mask, np.concatenate(mask)):
        assert np.array(joint_actions(space, 3))[legal_actions(form, space, 6)].tolist() == [[1, 0], [1, 2]]


FRAMES, WALK, MAZE = "toy_envs:Noise-v0", "MountainCar-v0", "MiniGrid-LavaGapS5-v0"
WRAPPED = {
    "ClipReward": (WALK, {"min_reward": -0.5}, ["vector"]),
    "DelayObservation": (WALK, {"delay": 2}, ["vector"]),
    "DiscretizeObservation": (WALK, {"bins": 5}, ["categories"]),
    "DtypeObservation": (WALK, {"dtype": "float64"}, ["vector"]),
    "FilterObservation": (MAZE, {"filter_keys": ["image"]}, ["grid"]),
    "FlattenObservation": (FRAMES, {}, ["vector"]),
    "FrameStackObservation": (FRAMES, {"stack_size": 2}, ["pixels"]),
    "GrayscaleObservation": (FRAMES, {}, ["pixels"]),
    "MaxAndSkipObservation": (FRAMES, {}, ["pixels"]),
    "NormalizeObservation": (WALK, {}, ["vector"]),
    "NormalizeReward": (WALK, {}, ["vector"]),
    "RescaleObservation": (WALK, {"min_obs": -1.0, "max_obs": 1.0}, ["vector"]),
    "ReshapeObservation": (WALK, {"shape": [1, 2]}, ["vector"]),
    "TimeAwareObservation": (WALK, {}, ["vector"]),
    "TransformObservation": (WALK, {"func": "numpy.abs", "observation_space": None}, "takes a function as func"),
    "TransformReward": (WALK, {"func": "numpy.abs"}, "takes a function as func"),
    "AddRenderObservation": (WALK, {}, "cannot apply gymnasium.wrappers.AddRenderObservation"),
    "ResizeObservation": (WALK, {"shape": [40, 40]}, "cannot apply gymnasium.wrappers.ResizeObservation"),
    "ActionBonus": (MAZE, {}, ["categories", "grid"]),
    "PositionBonus": (MAZE, {}, ["categories", "grid"]),
    "NoDeath": (MAZE, {"no_death_types": ["lava"]}, ["categories", "grid"]),
    "ImgObsWrapper": (MAZE, {}, ["grid"]),
    "OneHotPartialObsWrapper": (MAZE, {}, ["categories", "planes"]),
    "RGBImgObsWrapper": (MAZE, {}, ["categories", "pixels"]),
    "RGBImgPartialObsWrapper": (MAZE, {"tile_size": 4}, ["categories", "planes"]),
    "FullyObsWrapper": (MAZE, {}, ["categories", "grid"]),
    "DictObservationSpaceWrapper": (MAZE, {}, ["categories", "grid", "categories"]),
    "FlatObsWrapper": (MAZE, {}, ["vector"]),
    "ViewSizeWrapper": (MAZE, {"agent_view_size": 5}, ["categories", "grid"]),
    "DirectionObsWrapper": (MAZE, {}, ["categories", "vector", "grid"]),
    "SymbolicObsWrapper": (MAZE, {}, ["categories", "grid"]),
}


def test_no_observation_or_reward_wrapper_is_left_untried():
    kinds = (gym.ObservationWrapper, gym.RewardWrapper)
    for module in (wrappers, minigrid.wrappers):
        found = {name for name, each in vars(module).items() if inspect.isclass(each) and issubclass(each, kinds)}
        assert found - set(WRAPPED) <= {"ObservationWrapper", "AddWhiteNoise", "ObstructView"}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapper_works_or_is_refused_by_name(name):
    env, arguments, expected = WRAPPED[name]
    path = f"{'gymnasium' if hasattr(wrappers, name) else 'minigrid'}.wrappers.{name}"
    options = {"env": env, "env_kwargs": {"space": "screen"} if env == FRAMES else {}}
    options["wrappers"] = [{"class_path": path, "init_args": arguments}]
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected) as refusal:
            open_task(**options)
        assert name in str(refusal.value)
    else:
        task = open_task(**options)
        assert [part.kind for part in task.spec.parts] == expected
        envs = task.make([0, 1], cores=1)
        assert envs.reset().observation.shape == envs.step(np.zeros(2, int)).observation.shape
