"""The intrinsic reward: a lifelong factor from the learner, and an episodic one from acting."""

from .byol_explore import ByolExplore
from .calibrated_byol import CalibratedByol
from .hindsight import Hindsight
from .icm import Icm
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise
from .rnd import Rnd
from .snd import Snd
from .spr import Spr

__all__ = [
    "ByolExplore",
    "CalibratedByol",
    "Dimensions",
    "Hindsight",
    "Icm",
    "LifelongNovelty",
    "Rnd",
    "Rollout",
    "Snd",
    "Spr",
    "Surprise",
]
