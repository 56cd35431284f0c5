"""The LightningModule: Agent57's split values, with BYOL-Explore as its lifelong curiosity."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, Literal

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning_utilities import apply_to_collection
from torch import Tensor

from ..callbacks.base import Update, experience
from ..callbacks.ema_target import EmaTarget
from ..callbacks.episode_metrics import new_episode_metrics
from ..callbacks.prioritization import Prioritization
from ..callbacks.reward_statistics import RewardStatistics
from ..datamodules.batch import Batch, Episode
from ..datamodules.errors import require, require_positive, require_within
from ..datamodules.memory import require_fit, spare_bytes
from ..datamodules.spec import EnvSpec
from .cuda_graphs import graph_forward_and_backward
from .curiosity import CalibratedByol, Dimensions, LifelongNovelty, Rollout
from .curiosity.attempts import Attempts
from .curiosity.bonus import Bonus
from .curiosity.neighbours import NEIGHBOURS, NearestNeighbours
from .curiosity.normalizer import Normalization, RewardNormalizer
from .curiosity.rare_pixels import RarePixels
from .diagnostics import diagnose
from .family import PolicyFamily
from .functional.masking import masked_mean
from .functional.novelty import embedding_overlap
from .functional.prediction import action_loss
from .functional.retrace import select
from .networks.encoders import Encoder, EncoderInputs
from .networks.prior import RandomPrior
from .networks.q_network import Inputs, QNetwork, latest_state
from .networks.sizes import NetworkSizes
from .networks.world_model import InverseDynamics
from .policy import RecurrentPolicy
from .reward_scale import RewardScale
from .soap import Soap
from .targets import Backup, SplitTargets, Transitions

PRODUCT_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16}
BYTES_PER_WEIGHT = 24  # itself, its gradient, two moments, the target's copy and the actors'
PRIORITY_MAX_SHARE = 0.9  # R2D2's mix of a sequence's largest and mean error


class Agent(LightningModule):
    """A recurrent Q-learner with separate extrinsic and intrinsic values for a family of policies.

    Args:
        spec: The environment's spaces: the data module's `spec`.
        encoder: Turns observations into embeddings, for the Q-network and for any method with its own.
        lifelong: The model whose errors are the lifelong novelty, or null for none.
        episodic: The novelty within an episode. `auto` counts first visits where observations are
            discrete, and measures the distance to the nearest neighbours elsewhere. `rare_pixels` suits
            screens that stand still, as in many Atari games.
        episodic_memory: The latest steps of an episode, or distinct observations, that it remembers.
        repeat_penalty: Taken off an action's intrinsic value, while acting, for each time the episode has
            taken it at the same observation. It is part of the episodic novelty, and goes when that does.
        familiar_share: Of the episodic novelty, what a step earns that the lifelong model finds no surprise in.
        intrinsic_scale: Multiplies the intrinsic reward.
        win_bonus: An ending with a positive reward earns this many times the usual worth of curiosity, which
            curious arms would otherwise lose by it. Leave it at 0 if a small win may hide a larger one.
        scale_rewards: Divide the environment's rewards by the largest so far, if that exceeds 1, so that
            their unit does not decide how much curiosity counts.
        boost_rewards_to: While the largest reward is smaller than this, multiply all of them so that it is not.
        extrinsic_weight: Of the extrinsic TD loss, which is tiny beside the others while rewards are rare.
        inverse_dynamics_weight: Of the loss for telling the action between two embeddings. It trains
            the features in which neighbours are sought.
        overlap_weight: Of the loss that spreads the embeddings over many directions, so that they cannot collapse.
        target_rate: The share of the online weights that the EMA target takes on at each move.
        target_period: Updates between those moves. With a `target_rate` of 1, the target is a periodic copy.
        optimizer: `soap` is Adam in coordinates that it learns for each layer.
        learning_rate: The optimizer's.
        adam_epsilon: Added to the gradients' deviation, by either optimizer.
        max_gradient_norm: Larger gradients are scaled down to it.
    """

    def __init__(
        self,
        spec: EnvSpec,
        network: NetworkSizes = NetworkSizes(),
        family: PolicyFamily = PolicyFamily(),
        backup: Backup = Backup(),
        lifelong: Callable[[Dimensions], LifelongNovelty] | None = CalibratedByol,
        normalization: Normalization = Normalization(),
        episodic: Literal["auto", "first_visit", "nearest_neighbours", "rare_pixels", "none"] = "auto",
        episodic_memory: int = 4096,
        repeat_penalty: float = 0.05,
        familiar_share: float = 0.15,
        intrinsic_scale: float = 0.2,
        win_bonus: float = 0.0,
        scale_rewards: bool = True,
        extrinsic_weight: float = 1.0,
        inverse_dynamics_weight: float = 0.01,
        overlap_weight: float = 0.03,
        target_rate: float = 0.05,
        optimizer: Literal["soap", "adam"] = "soap",
        learning_rate: float = 1e-3,
        adam_epsilon: float = 1e-8,
        max_gradient_norm: float = 40.0,
        encoder: Callable[[EncoderInputs], Encoder] = Encoder,
        target_period: int = 1,
        boost_rewards_to: float = 1.0,
    ) -> None:
        super().__init__()
        require_within(1, target_period=target_period, boost_rewards_to=boost_rewards_to)
        require_within(NEIGHBOURS, episodic_memory=episodic_memory)
        require_within(0, intrinsic_scale=intrinsic_scale, inverse_dynamics_weight=inverse_dynamics_weight)
        require_within(0, repeat_penalty=repeat_penalty, overlap_weight=overlap_weight, win_bonus=win_bonus)
        require_within(0, 1, target_rate=target_rate, familiar_share=familiar_share)
        require_positive(target_rate=target_rate, learning_rate=learning_rate, adam_epsilon=adam_epsilon)
        require_positive(max_gradient_norm=max_gradient_norm, extrinsic_weight=extrinsic_weight)
        if episodic == "auto":
            episodic = "first_visit" if spec.repeats_exactly else "nearest_neighbours"
        require(
            not (network.reads_rewards and episodic in ("first_visit", "rare_pixels")),
            f"{episodic} is counted after the network has acted, so reads_rewards needs episodic nearest_neighbours",
        )
        require(
            episodic != "rare_pixels" or all((part.kind, part.dtype) == ("pixels", "uint8") for part in spec.parts),
            "episodic rare_pixels needs observations that are images of bytes, and nothing else",
        )
        self.spec = spec
        self.num_arms = family.size
        self.state_size = network.state * (1 + network.separate)
        self.episodic = episodic
        self.episodic_memory = episodic_memory
        self.repeat_penalty = 0.0 if episodic == "none" else repeat_penalty
        self.bonus = Bonus(
            episodic != "none", familiar_share, intrinsic_scale, win_bonus, float(family.gammas()[1, -1])
        )
        self.extrinsic_weight = extrinsic_weight
        self.inverse_dynamics_weight = inverse_dynamics_weight
        self.overlap_weight = overlap_weight
        self.target_rate = target_rate
        self.target_period = target_period
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.adam_epsilon = adam_epsilon
        self.max_gradient_norm = max_gradient_norm

        new_encoder = partial(encoder, EncoderInputs(spec.parts, network))
        dimensions = Dimensions(network.embedding, network.state, spec.num_actions, new_encoder)

        def new_q_network() -> QNetwork:
            return QNetwork(new_encoder, network, family.size, spec.num_actions)

        with torch.device("meta"):  # counts the weights without allocating them
            outlines = torch.nn.ModuleList([new_q_network(), *([lifelong(dimensions)] if lifelong else [])])
        require_fit("the weight count", sum(map(torch.numel, outlines.parameters())), BYTES_PER_WEIGHT, spare_bytes(1))

        self.q_network = new_q_network()
        self.target_network = deepcopy(self.q_network).requires_grad_(False)
        self.prior = RandomPrior(spec, network, family.size, family.prior_scale) if family.prior_scale else None
        self.inverse_dynamics = InverseDynamics(network.embedding, spec.num_actions)
        self.inverse_dynamics.requires_grad_(inverse_dynamics_weight > 0)
        self.lifelong = None if lifelong is None else lifelong(dimensions)
        self.normalizer = RewardNormalizer(normalization)
        is_scaled = scale_rewards or boost_rewards_to > 1
        self.reward_scale = RewardScale(boost_rewards_to, shrinks=scale_rewards) if is_scaled else None
        self.targets = SplitTargets(family, backup)
        self._graphed: Callable[[Batch], Update] | None = None

    def forward(self, batch: Batch, burn_in: int) -> Update:
        """One update's loss. It changes no state: the callbacks do that."""
        rollout, q, q_target = self._unroll(batch, burn_in)
        arrivals, valid = batch.since(burn_in + 1), rollout.valid  # a step holds the transition that leads into it
        losses, curiosity = self._curiosity(rollout, arrivals)
        extrinsic = self.reward_scale(arrivals.reward * valid) if self.reward_scale else arrivals.reward * valid
        reward = torch.stack([extrinsic, curiosity["reward"]], dim=-1)

        steps = Transitions(rollout.action, arrivals.action_prob, reward, arrivals.terminal, valid)
        q_taken = select(q[:, :-1], rollout.action)
        errors = q_taken - self.targets(q_online=q.detach(), q_target=q_target, steps=steps)
        squared = errors.square().mean(-1) * batch.weight[:, None, None]
        extrinsic_loss, intrinsic_loss = masked_mean(squared, valid.unsqueeze(-1), dim=(0, 1))
        losses |= {"extrinsic": self.extrinsic_weight * extrinsic_loss, "intrinsic": intrinsic_loss}

        with torch.no_grad():
            mixed_error = (errors[:, :, 0] + self.targets.betas * errors[:, :, 1]).abs().mean(-1) * valid
            priority = torch.lerp(masked_mean(mixed_error, valid, dim=1), mixed_error.amax(1), PRIORITY_MAX_SHARE)
            diagnostics = diagnose(
                losses=losses,
                curiosity=curiosity,
                terms=torch.stack([q_taken[:, :, 0, -1], self.targets.betas[-1] * q_taken[:, :, 1, -1]], dim=-1),
                embedding=rollout.target_embedding,
                valid=valid,
            )
            diagnostics["replay/sample_age"] = batch.age.mean()
        loss = torch.stack(list(losses.values())).sum()
        return Update(loss, priority, self.normalizer.moments(curiosity["uncertainty"], valid), diagnostics)

    @torch.no_grad()
    def explain(self, batch: Batch, arm: int) -> tuple[Tensor, Tensor]:
        """The intrinsic reward [B, T], and Q_e and beta * Q_i [B, T + 1, 2] of the arm's best actions."""
        rollout, q, _ = self._unroll(batch, 0)
        _, curiosity = self._curiosity(rollout, batch.since(1))
        best = select(q, self.targets.mixed(q)[:, :, arm].argmax(-1))[..., arm]
        return curiosity["reward"], torch.stack([best[..., 0], self.targets.betas[arm] * best[..., 1]], dim=-1)

    def _unroll(self, batch: Batch, burn_in: int) -> tuple[Rollout, Tensor, Tensor]:
        """One online and one target pass over the steps after the burn-in, and the values of each."""
        inputs, state = Inputs(*(getattr(batch, name) for name in Inputs._fields)), batch.state
        window = Inputs(*(steps[:, burn_in:].contiguous() for steps in inputs))
        with torch.no_grad():
            if burn_in:
                state = latest_state(self.q_network.observe(Inputs(*(x[:, :burn_in] for x in inputs)), state)[1])
            target_embeddings, target_beliefs = self.target_network.observe(window, state)
            q_target = self.target_network.values(target_embeddings, target_beliefs)
        embeddings, beliefs = self.q_network.observe(window, state)
        q = self.q_network.values(embeddings, beliefs)
        if self.prior:
            prior = self.prior(window.observation)
            q, q_target = q + prior, q_target + prior
        steps = window.action[:, 1:], ~window.first[:, 1:], window.observation
        encoders = self.q_network.encoder, self.target_network.encoder
        return Rollout(embeddings[0], beliefs[0], target_embeddings[0], *steps, *encoders), q, q_target

    def _curiosity(self, rollout: Rollout, arrivals: Batch) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Its losses; and [B, T] each, the intrinsic `reward` and what it is made of."""
        losses = {}
        if self.inverse_dynamics_weight:
            loss = action_loss(self.inverse_dynamics(rollout.embedding), rollout.action, rollout.valid)
            losses["inverse_dynamics"] = self.inverse_dynamics_weight * loss
        if self.overlap_weight:
            losses["overlap"] = self.overlap_weight * embedding_overlap(rollout.embedding)
        uncertainty = lifelong = torch.zeros_like(arrivals.reward)
        if self.lifelong is None:
            bonus = self.bonus(arrivals, lifelong=None, trust=1.0)
        else:
            losses["world_model"], uncertainty, trust = self.lifelong(rollout)
            lifelong = self.normalizer(uncertainty, rollout.valid)
            bonus = self.bonus(arrivals, lifelong=lifelong, trust=trust)
        return losses, {"uncertainty": uncertainty, "lifelong": lifelong, "episodic": arrivals.novelty, "reward": bonus}

    def training_step(self, batch: Batch) -> dict[str, Any]:
        burn_in = experience(self.trainer).burn_in
        if self.device.type == "cuda" and self._graphed is None:
            self._graphed = graph_forward_and_backward(self, batch, burn_in)
        update: Update = self._graphed(batch) if self._graphed else self(batch, burn_in)
        return {"loss": update.loss, "update": apply_to_collection(update, Tensor, Tensor.detach)}

    def on_test_epoch_start(self) -> None:
        self._test_episodes: list[Episode] = []

    def test_step(self, episodes: list[Episode]) -> None:
        self._test_episodes += episodes

    def on_test_epoch_end(self) -> None:
        metrics = new_episode_metrics(self)
        metrics.update(self._test_episodes)
        self.test_results = metrics.overall()
        self.log_dict(self.test_results)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self._trained = [weight for weight in self.parameters() if weight.requires_grad]
        if self.optimizer == "soap":
            return Soap(self._trained, lr=self.learning_rate, eps=self.adam_epsilon)
        return torch.optim.Adam(self._trained, lr=self.learning_rate, eps=self.adam_epsilon, fused=True)

    def configure_gradient_clipping(self, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        torch.nn.utils.clip_grad_norm_(self._trained, self.max_gradient_norm, foreach=True)

    def configure_callbacks(self) -> list[Callback]:
        """Supplied here, so that a user's own list of callbacks cannot drop them."""
        return [
            EmaTarget(self.q_network, self.target_network, self.target_rate, self.target_period),
            RewardStatistics(
                update_normalizer=self.normalizer.update,
                update_scale=self.reward_scale.update if self.reward_scale else None,
                update_lifelong=self.lifelong.update if self.lifelong else None,
            ),
            Prioritization(),
        ]

    def setup(self, stage: str) -> None:
        self._graphed = None
        self.require_supported(self.trainer)

    @staticmethod
    def require_supported(trainer: Trainer) -> None:
        require(trainer.precision in PRODUCT_DTYPES, f"precision must be {' or '.join(PRODUCT_DTYPES)}")
        require(trainer.gradient_clip_val is None, "set the model's max_gradient_norm instead of gradient_clip_val")

    @property
    def product_dtype(self) -> torch.dtype:
        return PRODUCT_DTYPES[self.trainer.precision] if self._trainer else torch.float32

    def make_policy(self, num_envs: int, *, with_novelty: bool) -> RecurrentPolicy:
        novelty: NearestNeighbours | RarePixels | None = None
        attempts = None
        if self.repeat_penalty or self.episodic == "first_visit":
            attempts = Attempts(
                num_envs,
                self.spec.num_actions,
                capacity=self.episodic_memory,
                repeat_costs=self.repeat_penalty * self.targets.betas.cpu().numpy(),
                pays_first_visits=self.episodic == "first_visit",
            )
        if (with_novelty or self.q_network.sizes.reads_rewards) and self.episodic == "nearest_neighbours":
            novelty = NearestNeighbours(num_envs, self.episodic_memory, InverseDynamics.CONTROLLABLE_SIZE)
            novelty.to(self.device)
        elif with_novelty and self.episodic == "rare_pixels":
            novelty = RarePixels(num_envs, self.spec.observation_bytes)
        return RecurrentPolicy(
            network=self.q_network,
            prior=self.prior,
            projection=self.inverse_dynamics.projection,
            mix=self.targets.mixed,
            novelty=novelty,
            attempts=attempts,
            state=torch.zeros(num_envs, self.state_size, device=self.device),
            observation_bytes=self.spec.observation_bytes,
            dtype=self.product_dtype,
        )
