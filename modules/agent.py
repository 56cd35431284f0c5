"""The LightningModule: Agent57's split values, with BYOL-Explore as its lifelong curiosity."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
import yaml
from lightning.pytorch import Callback, LightningModule
from lightning_utilities import apply_to_collection
from torch import Tensor

from ..callbacks.base import Update, callbacks_of, data_of
from ..callbacks.checkpointing import read_checkpoint
from ..callbacks.ema_target import EmaTarget
from ..callbacks.episode_metrics import EpisodeMetrics
from ..callbacks.evaluation import Evaluation
from ..callbacks.prioritization import Prioritization
from ..callbacks.reward_statistics import RewardStatistics
from ..callbacks.round_loop import RoundLoop
from ..callbacks.scheduling import Scheduling
from ..callbacks.step_axis import StepAxis
from ..datamodules.envs.task import open_task
from ..datamodules.spec import EnvSpec
from ..datamodules.steps import Batch, Episode
from ..datamodules.trainer_flags import COMPUTE_DTYPES
from ..migrations import RUN_FORMAT, upgrade_checkpoint, upgrade_settings
from ..trust import ImportGuard
from .cuda_graphs import graph_forward_and_backward
from .curiosity import Dimensions
from .inspection import inspect_episode
from .loss import compute_update
from .policy import ActingModel, build_if_it_fits
from .reward import Reward
from .settings import AgentSettings, from_plain, to_plain
from .soap import Soap
from .td_scale import TdScale


class Agent(ActingModel, LightningModule):
    """A recurrent Q-learner with separate extrinsic and intrinsic values for a family of policies.

    Args:
        spec: The environment's spaces: the data module's `spec`.
        settings: The fields of `AgentSettings`.
    """

    settings: AgentSettings
    inspect = inspect_episode

    def __init__(self, spec: EnvSpec, **settings: Any) -> None:
        super().__init__(spec, own := AgentSettings(**settings))
        self.save_hyperparameters(to_plain(own))
        self.target_network = deepcopy(self.q_network).requires_grad_(False)
        self.inverse_dynamics.requires_grad_(own.inverse_dynamics_weight > 0)
        dimensions = Dimensions(own.network.embedding, own.network.state, spec.num_actions, self.new_encoder)
        self.lifelong = build_if_it_fits(partial(own.lifelong, dimensions)) if own.lifelong else None
        self.reward = Reward(own, has_episodic=bool(self.episodic), embedding_size=dimensions.embedding)
        self.td_scale = TdScale(self.num_arms)
        self._graphed: Callable[[Batch], Update] | None = None

    @classmethod
    def from_plain(cls, spec: EnvSpec, settings: dict[str, Any], **changes: Any) -> Self:
        """From settings as a config file holds them. `changes` are given as to the constructor."""
        settings = {name: value for name, value in settings.items() if name not in changes}
        agent = cls(spec, **vars(from_plain(AgentSettings, settings)) | changes)
        agent.hparams.update(settings)
        return agent

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = "cpu", *, strict: bool = True, **changes: Any
    ) -> Self:
        """The trained agent with its own settings, apart from any `changes`."""
        checkpoint = read_checkpoint(Path(checkpoint_path))
        own = checkpoint["explore57"]
        config: dict[str, Any] = {"model": checkpoint.get("hyper_parameters")}
        if "spec" not in own:  # format 2
            config = upgrade_settings(yaml.safe_load(own["config"]))
        with ImportGuard() as guard:
            guard.distrust(Path(checkpoint_path), config)
            if data := config.get("data"):
                spec = changes.pop("spec", None) or open_task(data["env"], data["env_kwargs"], env_format=2).spec
            else:
                spec = changes.pop("spec", EnvSpec.from_plain(own["spec"]))
            agent = cls.from_plain(spec, config["model"], **changes)
        agent.on_load_checkpoint(checkpoint)
        agent.load_state_dict(checkpoint["state_dict"], strict)
        return agent.to(map_location)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.setdefault("explore57", {}).update(format=RUN_FORMAT, spec=to_plain(self.spec))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        upgrade_checkpoint(checkpoint, self.state_dict())
        if "spec" in checkpoint["explore57"]:  # format 2 has none
            self.spec.require_spaces_of(EnvSpec.from_plain(checkpoint["explore57"]["spec"]))

    def setup(self, stage: str) -> None:
        self.compute_dtype, self._graphed = COMPUTE_DTYPES[self.trainer.precision], None
        callbacks_of(self.trainer).sort(key=lambda callback: callback not in self._callbacks)

    def on_train_start(self) -> None:
        """Captures the update as a CUDA graph, which must happen while no collector runs."""
        if self.device.type == "cuda" and not torch.is_anomaly_enabled():
            data = data_of(self.trainer)
            with self.trainer.precision_plugin.train_step_context():
                self._graphed = graph_forward_and_backward(self, data.rounds.sampler.blank(), data.settings.burn_in)

    def forward(self, batch: Batch, burn_in: int) -> Update:
        return compute_update(self, batch, burn_in)

    def training_step(self, batch: Batch) -> dict[str, Any]:
        update: Update = self._graphed(batch) if self._graphed else self(batch, data_of(self.trainer).settings.burn_in)
        return {"loss": update.loss, "update": apply_to_collection(update, Tensor, Tensor.detach)}

    def on_test_epoch_start(self) -> None:
        self._tested = EpisodeMetrics(data_of(self.trainer))

    def test_step(self, episodes: list[Episode]) -> None:
        self._tested.update(episodes)

    def on_test_epoch_end(self) -> None:
        self.log_dict(self._tested.overall())

    def configure_optimizers(self) -> Any:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        new_optimizer = Soap if self.settings.optimizer == "soap" else partial(torch.optim.Adam, fused=True)
        return new_optimizer(weights, lr=self.settings.step_size, eps=self.settings.adam_epsilon)

    def configure_gradient_clipping(self, optimizer: Any, *args: Any, **kwargs: Any) -> None:
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        torch.nn.utils.clip_grad_norm_(weights, self.settings.max_gradient_norm, foreach=True)

    def configure_callbacks(self) -> list[Callback]:
        """Supplied here, so that a user's own list cannot drop them. `setup` moves them before the user's."""
        target = EmaTarget(self.q_network, self.target_network, self.settings.target_rate, self.settings.target_period)
        self._callbacks = [RoundLoop(), target, RewardStatistics(), Prioritization(), Scheduling(), StepAxis()]
        evaluates = any(isinstance(callback, Evaluation) for callback in callbacks_of(self.trainer))
        return self._callbacks if evaluates else [*self._callbacks, Evaluation(episodes=0)]  # ModelCheckpoint needs one
