"""The agent as it acts: in training, in evaluation, in videos and in an exported file."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks

from ..datamodules.memory import Footprint, require_fit, spare_bytes
from ..datamodules.spec import Array, EnvSpec
from ..datamodules.steps import Steps
from .cuda_graphs import GraphedStep
from .curiosity import EpisodicDimensions, FirstVisit, LifelongNovelty, NearestNeighbours, NewPlace, RarePixels
from .networks.encoders import EncoderInputs
from .networks.inverse_dynamics import InverseDynamics
from .networks.prior import RandomPrior
from .networks.q_network import QNetwork, latest_state
from .repeat_penalty import RepeatPenalty
from .settings import ActingSettings
from .targets import SplitTargets

EPISODIC = {
    "new_place": NewPlace,
    "first_visit": FirstVisit,
    "nearest_neighbours": NearestNeighbours,
    "rare_pixels": RarePixels,
    "none": None,
}
BYTES_PER_Q_VALUE = 32  # in both networks, in their mixes and in the targets
BYTES_PER_WEIGHT = 24  # itself, its gradient, two moments, the target's copy and the actors'
OPTIMISM_BYTES_PER_ACTION = 64  # the ensemble's predictions
GRU_BYTES_PER_UNIT = 64  # kept for the backward pass, at each trained step


def build_if_it_fits[Module: nn.Module](build: Callable[[], Module]) -> Module:
    with torch.device("meta"):  # counts the weights without allocating them
        require_fit("the weight count", sum(map(torch.numel, build().parameters())), BYTES_PER_WEIGHT, spare_bytes(1))
    return build()


class ActingModel(nn.Module):
    """The parts of the agent that choose actions."""

    def __init__(self, spec: EnvSpec, settings: ActingSettings) -> None:
        super().__init__()
        self.lifelong: LifelongNovelty | None = None  # only a learner has one
        sizes, family, episodic = settings.network, settings.family, settings.episodic
        self.spec, self.settings, self.compute_dtype = spec, settings, torch.float32
        self.num_arms, self.state_size = family.size, sizes.state * (1 + sizes.separate)
        self.new_encoder = partial(settings.encoder, EncoderInputs(spec.parts, sizes))
        self.q_network = build_if_it_fits(partial(QNetwork, self.new_encoder, sizes, family.size, spec.num_actions))
        self.prior = RandomPrior(spec, sizes, family.size, family.prior_scale) if family.prior_scale else None
        self.inverse_dynamics = InverseDynamics(sizes.embedding, spec.num_actions)
        self.targets = SplitTargets(family, settings.backup)
        if episodic == "auto":
            episodic = "first_visit" if spec.repeats_exactly else "nearest_neighbours"
        new_episodic = EPISODIC[episodic] if isinstance(episodic, str) else episodic
        self.episodic_dimensions = EpisodicDimensions(InverseDynamics.FEATURES, settings.episodic_memory, spec)
        self.episodic = new_episodic(self.episodic_dimensions).requires_grad_(False) if new_episodic else None

    @cached_property
    def footprint(self) -> Footprint:
        weights, kept = list(self.q_network.parameters()), dict[int, int]()

        def keep(tensor: Tensor) -> Tensor:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        def bytes_kept(steps: int) -> int:
            kept.clear()
            blank = torch.zeros(1, steps, self.spec.observation_bytes, dtype=torch.uint8, device=weights[0].device)
            deepcopy(self.q_network).eval().embed(blank)  # a copy, as an encoder may keep statistics
            return sum(kept.values())

        with (
            torch.random.fork_rng([]),
            torch.inference_mode(False),
            torch.enable_grad(),
            saved_tensors_hooks(keep, lambda tensor: tensor),
        ):
            activations = bytes_kept(3) - bytes_kept(2)
        q_values = 2 * self.num_arms * self.spec.num_actions
        step_bytes = 2 * activations + GRU_BYTES_PER_UNIT * self.state_size + BYTES_PER_Q_VALUE * q_values
        if self.lifelong and self.lifelong.optimism:
            step_bytes += OPTIMISM_BYTES_PER_ACTION * self.spec.num_actions
        return Footprint(self.state_size, step_bytes, (BYTES_PER_WEIGHT - 8) * sum(map(torch.numel, weights)))

    def make_policy(self, num_envs: int, *, with_novelty: bool, collector: int | None = None) -> Policy:
        """A `collector`'s policy is optimistic about untried actions, and has a stream of its own on a GPU."""
        return Policy(self, num_envs, with_novelty or self.settings.network.reads_rewards, collector)


class Policy:
    """Acts for a fixed set of environments, on a copy of the model's state, while the learner moves on."""

    def __init__(self, model: ActingModel, num_envs: int, with_novelty: bool, collector: int | None) -> None:
        settings, betas = model.settings, model.targets.betas
        self._dtype, self._device = model.compute_dtype, betas.device
        self._prior, self._mixed, self._spec = model.prior, model.targets.mixed, model.spec
        self._network, self._projection = deepcopy(model.q_network), deepcopy(model.inverse_dynamics.projection)
        for weight in self._network.parameters():
            weight.data = weight.data.to(self._dtype)
        self._originals: list[Tensor] = [*model.q_network.parameters(), *model.inverse_dynamics.projection.parameters()]
        self._copies: list[Tensor] = [*self._network.parameters(), *self._projection.parameters()]
        optimism = model.lifelong.optimism if model.lifelong and collector is not None else None
        self._optimism = deepcopy(optimism)
        if optimism and self._optimism:
            self._originals += optimism.parameters()
            self._copies += self._optimism.parameters()
        self._state = torch.zeros(num_envs, model.state_size, device=self._device)
        self._envs = torch.arange(num_envs, device=self._device)

        self.episodic = deepcopy(model.episodic) if with_novelty else None
        self._sums = dict(model.episodic.named_buffers()) if model.episodic else {}
        if self.episodic:
            with self._device if self.episodic.reads_features else torch.device("cpu") as device:
                self.episodic.to(device).allocate(num_envs)
        self._penalty, self._places = None, None
        if settings.repeat_penalty:
            costs = settings.repeat_penalty * betas.cpu().numpy()
            self._penalty = RepeatPenalty(
                num_envs, model.spec.num_actions, capacity=settings.episodic_memory, costs=costs
            )
            if not settings.exact_repeats and type(self.episodic) is NewPlace:
                self._places = self.episodic  # one search serves the novelty and the penalty
            elif not settings.exact_repeats:
                self._places = NewPlace(model.episodic_dimensions)
                with self._device:
                    self._places.allocate(num_envs)

        self._step: Callable[..., Sequence[Tensor]] = self._q_values
        if self._device.type == "cuda":  # capturing runs the step, which as a first step leaves no memory
            observation = torch.zeros(num_envs, model.spec.observation_bytes, dtype=torch.uint8)
            index, first = torch.zeros(num_envs, dtype=torch.long), torch.ones(num_envs, dtype=torch.bool)
            example = (index, *Steps(observation, index, index.float(), index.float(), first, ~first))
            self._step = GraphedStep(self._q_values, example, self._device, 0 if collector is None else 1 + collector)
            self.refresh()

    @torch.inference_mode()
    def refresh(self) -> None:
        """Take over the model's current weights and episodic statistics."""
        torch._foreach_copy_(self._copies, self._originals)
        if self.episodic:
            for name, total in self._sums.items():
                self.episodic.get_buffer(name).copy_(total)
        if isinstance(self._step, GraphedStep):
            self._step.wait_for_learner()

    def recurrent_state(self) -> Array:
        """[envs, H], as it stands before the next observation."""
        return self._state.half().cpu().numpy()

    @torch.inference_mode()
    def __call__(self, step: Steps[Array], arm: Array) -> tuple[Array, Array]:
        """The Q-values [envs, actions] under each environment's arm, and the episodic novelty [envs]."""
        tensors = Steps(*map(torch.from_numpy, step))
        if self.episodic and not self.episodic.reads_features:
            tensors = tensors._replace(novelty=self.episodic(tensors, torch.empty(len(arm), 0)).float())
        q_values, novelty, place = map(Tensor.numpy, self._step(torch.from_numpy(arm), *tensors))
        if self._penalty:
            places = place.tolist() if self._places else [hash(row.tobytes()) for row in step.observation]
            q_values = q_values - self._penalty(step, places, arm)
        return q_values, novelty.copy()

    @torch.inference_mode()
    def _q_values(self, arm: Tensor, *fields: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        step = Steps(*fields)
        with self._autocast():
            embeddings = self._network.embed(step.observation[:, None])
        features = self._projection(embeddings[0][:, 0].float())
        # A CUDA graph's outputs must all be tensors, so without places these are placeholders.
        place, pays = self._places.visit(step, features) if self._places else (self._envs, step.first)
        if self.episodic and self.episodic.reads_features:
            novelty = pays if self.episodic is self._places else self.episodic(step, features)
            step = step._replace(novelty=novelty.float())
        with self._autocast():
            beliefs = self._network.remember(embeddings, Steps(*(field[:, None] for field in step)), self._state)
            q = self._network.values(embeddings, beliefs)
            if self._prior:
                q = q + self._prior(step.observation[:, None])
            if self._optimism:
                optimism = self._optimism(embeddings[0]).unsqueeze(2)
                # Only on a first visit, or it would walk into a wall until the ensemble has learned of it.
                q[:, :, 1] += optimism * step.novelty.clamp(max=1).view(-1, 1, 1, 1) if self.episodic else optimism
        self._state.copy_(latest_state(beliefs))
        mixed = self._mixed(q, self._spec.legal_actions(step.observation[:, None]))
        return mixed[self._envs, 0, arm], step.novelty, place

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32, cache_enabled=False)
