"""Callbacks that tests hand to real processes by `class_path`."""

import torch
from lightning.pytorch import Callback


class DumpRank(Callback):
    def on_train_end(self, trainer, pl_module):
        data = trainer.datamodule
        state = {
            "weights": pl_module.state_dict(),
            "observations": list(data.replay.chunks_from(0).observations),
            "epsilon": data.stream.collectors[0].actor._dither._epsilon.tolist(),
        }
        torch.save(state, f"rank{trainer.global_rank}.pt")
