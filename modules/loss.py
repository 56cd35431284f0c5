"""One update: unroll both networks, form the rewards, take the TD loss, and give each sequence its priority."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..callbacks.base import Update
from ..datamodules.steps import Batch, Steps, between
from .curiosity import Rollout
from .functional.masking import masked_mean
from .functional.prediction import action_loss, direction, embedding_overlap, slowness_loss
from .functional.retrace import select
from .targets import Transitions

if TYPE_CHECKING:
    from .agent import Agent

FEATURE_SHARE = 1 / 3  # of `overlap_weight`, for each loss on the features whose cosines tell places apart
PRIORITY_MAX_SHARE = 0.9  # R2D2's mix of a sequence's largest and mean error


def compute_update(agent: Agent, batch: Batch, burn_in: int) -> Update:
    """It changes no state: the callbacks do that."""
    settings, state = agent.settings, batch.state
    if burn_in:
        with torch.no_grad():
            state = agent.q_network.state_after(between(batch.steps, 0, burn_in), state)
    steps = Steps(*(field.contiguous() for field in between(batch.steps, burn_in)))
    rollout, q, q_target = unroll(agent, steps, state)
    next_steps, valid = between(steps, 1), rollout.valid

    losses, features = {}, agent.inverse_dynamics.projection(rollout.embedding)
    logits = agent.inverse_dynamics(features)
    if settings.inverse_dynamics_weight:
        losses["inverse_dynamics"] = settings.inverse_dynamics_weight * action_loss(logits, rollout.action, valid)
    if settings.overlap_weight:
        overlap = embedding_overlap(rollout.embedding) + FEATURE_SHARE * embedding_overlap(features)
        losses["overlap"] = settings.overlap_weight * overlap
        losses["slowness"] = (
            settings.overlap_weight * FEATURE_SHARE * slowness_loss(features, logits, rollout.action, valid)
        )
    surprise, uncertainty = None, torch.zeros_like(next_steps.reward)
    if agent.lifelong:
        surprise = agent.lifelong(rollout)
        losses["world_model"], uncertainty = surprise.loss, surprise.uncertainty

    rewards = agent.reward(next_steps, surprise)
    legal = agent.spec.legal_actions(steps.observation)
    transitions = Transitions(rollout.action, torch.stack(rewards[:2], dim=-1), next_steps.terminal, valid, legal)
    q_taken = select(q[:, :-1], rollout.action)
    td_errors = q_taken - agent.targets(q_online=q.detach(), q_target=q_target, steps=transitions)  # [B, T, 2, arms]
    squared = td_errors.square() * batch.weight[:, None, None, None]
    mean_square = masked_mean(squared, valid[..., None, None], dim=(0, 1))
    if settings.normalize_td_errors:
        factors = agent.td_scale(mean_square.detach())
        losses["extrinsic"], losses["intrinsic"] = (mean_square * factors.square()).mean(-1)
    else:
        factors = torch.stack([torch.ones_like(agent.targets.betas), agent.targets.betas])
        losses["extrinsic"], losses["intrinsic"] = mean_square.mean(-1)
    loss = torch.stack(list(losses.values())).sum()

    with torch.no_grad():
        mixed_error = (factors * td_errors).sum(2).abs().mean(-1) * valid
        priorities = torch.lerp(masked_mean(mixed_error, valid, dim=1), mixed_error.amax(1), PRIORITY_MAX_SHARE)
        statistics = agent.reward.statistics(next_steps.reward, uncertainty, valid, rollout.target_mean)
        per_step = {
            "curiosity/uncertainty": uncertainty,
            "curiosity/lifelong": rewards.lifelong,
            "curiosity/episodic": next_steps.novelty,
            "curiosity/optimism": torch.zeros_like(uncertainty) + (surprise.bonus if surprise else 0),
            "curiosity/reward": rewards.intrinsic,
            "curiosity/paying_share": rewards.intrinsic > 0,
            "values/extrinsic": q_taken[:, :, 0, -1],
            "values/beta_times_intrinsic": agent.targets.betas[-1] * q_taken[:, :, 1, -1],
        }
        means = masked_mean(torch.stack(list(per_step.values()), -1), valid.unsqueeze(-1), dim=(0, 1))
        diagnostics = {
            **{f"loss/{name}": value.detach() for name, value in losses.items()},
            **dict(zip(per_step, means, strict=True)),
            "curiosity/embedding_variance": 1 - direction(rollout.target_embedding).mean((0, 1)).square().sum(),
            "curiosity/embedding_rank": 1 / embedding_overlap(rollout.target_embedding),
            "replay/sample_age": batch.age.mean(),
        }
    return Update(loss, priorities, statistics, mean_square.detach(), diagnostics)


def unroll(agent: Agent, steps: Steps[Tensor], state: Tensor) -> tuple[Rollout, Tensor, Tensor]:
    """One online and one target pass from `state`, and the Q-values [B, T + 1, 2, arms, A] of each."""
    online, target = agent.q_network, agent.target_network
    with torch.no_grad():
        target_embeddings, target_beliefs = target.observe(steps, state)
        q_target = target.values(target_embeddings, target_beliefs)
    embeddings, beliefs = online.observe(steps, state)
    q = online.values(embeddings, beliefs)
    if agent.prior:
        prior = agent.prior(steps.observation)
        q, q_target = q + prior, q_target + prior
    valid = ~steps.first[:, 1:]
    rollout = Rollout(
        embedding=embeddings[0],
        belief=beliefs[0],
        target_embedding=target_embeddings[0],
        target_mean=masked_mean(target_embeddings[0][:, 1:].float(), valid.unsqueeze(-1), dim=(0, 1)),
        action=steps.action[:, 1:],
        valid=valid,
        observation=steps.observation,
        encoder=online.encoder,
        target_encoder=target.encoder,
    )
    return rollout, q, q_target
