"""Which settings may change once a run has begun. All mappings here are flat."""

from typing import Any

from ..errors import InputError, require

Settings = dict[str, Any]

ENV_KWARGS = ("data.env_kwargs", "evaluation.env_kwargs")
# These shape the weights, or the meaning of what replay and the curves hold.
FIXED = ("model.", "optimizer", "lr_scheduler", "seed_everything", "data.sequence_", "data.burn_in", *ENV_KWARGS)
FIXED_KEYS = (
    "data.env",
    "data.wrappers",
    "data.action_bins",
    "data.reward_free",
    "data.priority_exponent",
    "init_from",
)
ADVICE = "`explore57 fit --run_dir DIR` alone continues it with its own settings; for others, choose another run_dir"
MECHANICS = ("data.env_subprocesses", "data.success_return", "data.env_format")
STOPPING_RULES = ("evaluation.stop_at_success", "data.success_return", "trainer.callbacks")


def affects_learning(key: str) -> bool:
    return key.startswith(("data.", "model.", "optimizer", "lr_scheduler")) and key not in MECHANICS


def differences(before: Settings, after: Settings) -> list[str]:
    """Version 0.3.0 did not store the `num_envs` that it chose."""
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    return [key for key in keys if key != "data.num_envs" or None not in (before.get(key), after.get(key))]


def require_same_run(saved: Settings, wanted: Settings) -> None:
    for key in differences(saved, wanted):
        require(
            not (key in FIXED_KEYS or key.startswith(FIXED)),
            f"this run has {key} = {saved.get(key)}, and cannot continue with {wanted.get(key)}. {ADVICE}",
        )


def changes_at_restart(saved: Settings, wanted: Settings, summary: Settings) -> list[Settings] | None:
    """For the summary's `changes`; None if the run is finished and stays so. Refuses what would only relabel it."""
    changed, env_steps = differences(saved, wanted), summary["env_steps"]
    require(
        wanted["steps"] >= min(saved["steps"], env_steps),
        f"this run has trained for {env_steps:,} steps, which is more than --steps {wanted['steps']:,}. {ADVICE}",
    )
    has_ended_early = summary.get("ended_early", summary["finished"] and env_steps < saved["steps"])
    stays_ended = has_ended_early and not any(key.startswith(STOPPING_RULES) for key in changed)
    if stays_ended or wanted["steps"] <= env_steps:
        for key in filter(affects_learning, changed):
            raise InputError(f"this run was trained with {key} = {saved.get(key)}, not {wanted.get(key)}. {ADVICE}")
        if summary["finished"]:
            return None
    return [{"step": env_steps, "setting": key, "from": saved.get(key), "to": wanted.get(key)} for key in changed]
