"""The short `--help` of the subcommands that build an agent. It loads no torch, so it appears at once."""

import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from .presets import METHODS, TASKS

FULL_HELP = "--help_all"
WIDTH, INDENT = 116, 34


class Flag(NamedTuple):
    value: str  # what stands for its value in the help
    summary: str
    type: Any = str | None
    default: Any = None


SUBCOMMANDS = {
    "fit": "Train an agent, or continue the run in --run_dir.",
    "test": "Evaluate a run, and print the result as one line of JSON.",
    "play": "Film an episode, with the curiosity and both values beside it.",
    "export": "Write a small file that plays on its own.",
    "sweep": "Train every environment with every method and seed.",
    "report": "Draw the curves and tables of a folder of runs.",
}
RUN_FLAGS = {
    "run_dir": Flag("DIR", "The run's folder. Without it, `fit` makes a new one under runs/."),
    "steps": Flag("N", "The budget in environment steps. Raise it to extend a run.", int, 200_000),
    "checkpoint_seconds": Flag("S", "The seconds between saves.", float, 120.0),
}
TRAINED_FLAGS = {
    "ckpt_path": Flag(
        "FILE", "A checkpoint to use instead of --run_dir; or with it, `best` for its best evaluation's."
    ),
    "arm": Flag("N", "The member of the policy family that plays. By default the bandit's best.", int | None),
}
OWN_FLAGS = {
    "fit": {
        "init_from": Flag("DIR", "Start a new run from the weights of this run folder or checkpoint."),
        "inherit": Flag("BOOL", "Whether settings that are left out come from the run in --run_dir.", bool, True),
    },
    "test": TRAINED_FLAGS | {"episodes": Flag("N", "The number of episodes to play.", int, 100)},
    "play": TRAINED_FLAGS
    | {
        "out": Flag("FILE", "The video to write: a .gif or an .mp4."),
        "map": Flag("FILE", "A .png to write, of where the agent has been."),
        "max_steps": Flag("N", "Stop filming after this many steps.", int | None),
    },
    "export": TRAINED_FLAGS
    | {
        "out": Flag("FILE", "The file to write, such as policy.pt."),
        "episodes": Flag("N", "The number of episodes over which its score is taken.", int, 100),
    },
}
# These belong to the classes that they configure. Here they are only pointed out.
FIT_SETTINGS = {
    "The environment": {
        "data.env ID": "A Gymnasium id, or module:Id for one that you register in module.py.",
        "data.env_kwargs.KEY VALUE": "Pass an argument to the environment.",
        "data.wrappers+ CLASS": "Add a Gymnasium wrapper. Repeat it for several, from the inside out.",
        "data.success_return X": "Count an episode as a success if its return reaches X.",
        "data.reward_free BOOL": "Hide the reward from the agent. The curves still show it.",
        "data.num_envs N": "The number of environments that play side by side in each process.",
    },
    "Learning": {
        "seed_everything N": "The seed of the run.",
        "data.replay_ratio X": "The steps trained on for each step played. More learns sooner and runs slower.",
        "model.learning_rate X": "The optimizer's step size. By default 2e-3, and less for a wide network.",
        "model.family.max_beta X": "The weight of curiosity in the most curious policy.",
        "model.lifelong CLASS": "The model whose error is the bonus, such as mine.Bonus, or null for none.",
        "model.episodic CLASS": "The bonus for what is new within an episode, or `none`.",
    },
    "Evaluation and hardware": {
        "evaluation.every N": "The environment steps between evaluations.",
        "evaluation.episodes N": "The episodes in each evaluation. 0 turns evaluations off.",
        "evaluation.stop_at_success X": "End the run once this share of episodes succeeds.",
        "trainer.devices N": "The number of GPUs, or CPU processes, that train together.",
    },
}
TRAINED_SETTINGS = {
    "Other conditions": {
        "data.env_kwargs.KEY VALUE": "Play with another value for an argument of the environment.",
        "seed_everything N": "The seed of the episodes. By default it is the run's.",
    }
}
EXAMPLES = {
    "fit": [
        "--config demo",
        "--config atari-small --data.env ALE/Venture-v5 --steps 1e6 --run_dir runs/venture",
        "--config minigrid --config rnd --seed_everything 1",
        "--data.env my_envs:Maze-v0 --data.env_kwargs.size 9",
        "--run_dir runs/venture --steps 2e6",
    ],
    "test": ["--run_dir runs/venture --episodes 10", "--run_dir runs/venture --ckpt_path best"],
    "play": ["--run_dir runs/maze --out episode.gif", "--run_dir runs/maze --out curious.mp4 --arm 3 --map map.png"],
    "export": ["--run_dir runs/maze --out policy.pt", "--run_dir runs/maze --out policy.pt --ckpt_path best"],
}


def short_help(subcommand: str) -> str:
    is_fit = subcommand == "fit"
    flags = (RUN_FLAGS if is_fit else {"run_dir": Flag("DIR", "The folder of a trained run.")}) | OWN_FLAGS[subcommand]
    sections = {"Flags": {f"--{name} {flag.value}": _with_default(flag) for name, flag in flags.items()}}
    if is_fit:
        sections = {
            "Tasks, for --config": {name: _first_comment(path) for name, path in TASKS.items()},
            "Methods, for a second --config": {name: _first_comment(path) for name, path in METHODS.items()},
            "The run": {"--config NAME": "A preset, or a YAML file of settings. Flags after it override it."}
            | sections["Flags"],
        }
    for title, settings in (FIT_SETTINGS if is_fit else TRAINED_SETTINGS).items():
        sections[title] = {f"--{name}": summary for name, summary in settings.items()}
    sections["More"] = {FULL_HELP: "List every setting.", "--print_config": "Print the values in force as YAML."}
    examples = "".join(f"\n  explore57 {subcommand} {flags}" for flags in EXAMPLES[subcommand])
    blocks = (f"{title}:\n" + "\n".join(_entry(*each) for each in rows.items()) for title, rows in sections.items())
    return "\n\n".join([SUBCOMMANDS[subcommand], f"Examples:{examples}", *blocks])


def _with_default(flag: Flag) -> str:
    return flag.summary + (flag.default is not None) * f" The default is {str(flag.default).lower()}."


def _first_comment(preset: Path) -> str:
    return preset.read_text().partition("\n")[0].removeprefix("# ")


def _entry(name: str, summary: str) -> str:
    return textwrap.fill(summary, WIDTH, initial_indent=f"  {name}".ljust(INDENT), subsequent_indent=" " * INDENT)
