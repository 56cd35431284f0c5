"""`--init_from`: a new run starts from the weights of another."""

from pathlib import Path

from ..callbacks.checkpointing import read_checkpoint
from ..datamodules.module import IterableDataModule
from ..errors import require
from ..modules.agent import Agent
from .run_directory import RunDirectory

NETWORKS = ("q_network", "target_network", "prior", "inverse_dynamics", "lifelong")


def warm_start(source: Path, agent: Agent, data: IterableDataModule) -> str:
    """Copies each network that both agents have, and says which. Replay, counts and reward scales start anew."""
    checkpoint = read_checkpoint(RunDirectory(source).checkpoint if source.is_dir() else source)
    agent.on_load_checkpoint(checkpoint)
    copied = []
    for name in NETWORKS:
        own, saved = (
            {key: value for key, value in state.items() if key.startswith(f"{name}.")}
            for state in (agent.state_dict(), checkpoint["state_dict"])
        )
        if own and own.keys() == saved.keys() and all(own[key].shape == saved[key].shape for key in own):
            agent.load_state_dict(saved, strict=False)
            copied.append(name)
    require("q_network" in copied, f"{source} has another Q-network: give its model.network and model.family.size")
    statistics = checkpoint.get(type(data).__qualname__, {}).get("wrapper_statistics", [])
    require(len(statistics) == len(data.task.statistics), f"{source} has other normalising wrappers")
    data.task.statistics = statistics  # the weights expect observations on this scale
    return f"Weights from {source}: {', '.join(copied)}"
