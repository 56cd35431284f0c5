"""Bringing what version 0.3.0 stored (run format 2, policy format 1) to today's form."""

import re
from typing import Any

RUN_FORMAT, POLICY_FORMAT = 3, 2

# In format 2 an epoch was the whole run, and these Trainer flags were not yet refused.
DROPPED_FLAGS = re.compile(
    "m.._epochs|min_steps|limit_.*|overfit_.*|fast_dev_run|.*val_.*|gradient_.*|reload_.*|default_root_dir|model_reg.*"
)


def upgrade_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's config, or a policy's settings under `model`. Changes them in place."""
    model = settings.get("model", {})
    if "waves" in model.get("network", {}):
        model["network"]["fourier_features"] = model["network"].pop("waves")
        if "familiar_share" in model:
            model["reward_floor"] = model.pop("familiar_share")
        _keep_the_learner(model)
        if "data" in settings:
            settings["data"] |= {"env_format": 2, "action_bins": 3}
        for flag in list(filter(DROPPED_FLAGS.fullmatch, settings.get("trainer", {}))):
            del settings["trainer"][flag]
    return settings


def _keep_the_learner(model: dict[str, Any]) -> None:
    """It acts as it did, and learns as nearly so as today's settings allow."""
    model["exact_repeats"], model["backup"]["unbiased"] = True, False
    if model["episodic"] == "none":  # which switched the penalty off
        model["repeat_penalty"] = 0.0
    if "win_bonus" in model:  # a policy has no learner
        del model["win_bonus"], model["extrinsic_weight"]
        model["normalize_td_errors"] = False
        if model["boost_rewards_to"] == 1 and not model["scale_rewards"]:
            model["boost_rewards_to"] = None


def upgrade_checkpoint(checkpoint: dict[str, Any], untrained: dict[str, Any]) -> None:
    """In place. Statistics that format 2 did not keep start from the `untrained` agent's."""
    if checkpoint.get("explore57", {}).get("format") == RUN_FORMAT:
        return
    statistics = ("reward.", "td_scale.", "episodic.")
    state = {name: value for name, value in untrained.items() if name.startswith(statistics)}
    for name, value in checkpoint["state_dict"].items():
        state[re.sub(r"^(normalizer|reward_scale)\.", "reward.", name)] = value
    if data := checkpoint.get("IterableDataModule"):
        first_rank, found = data.pop("ranks")[0], data["discoveries"]
        state |= {f"episodic.{name}": value for name, value in (first_rank["policy"] or {}).items()}
        data["bandit"], data["num_envs"] = first_rank["bandit"], None
        if "callbacks" in checkpoint:
            checkpoint["callbacks"]["Evaluation"] = {"latest": (data["clock"]["env_steps"], -1)}  # it may owe its last
        data["discoveries"] = {
            "hashes": [each for rank in found for each in rank["hashes"]],
            "first_reward_step": min(filter(None, (rank["first_reward_step"] for rank in found)), default=None),
        }
    checkpoint["state_dict"] = state
    checkpoint.setdefault("explore57", {})["format"] = RUN_FORMAT
