"""The two novelties: a lifelong one that the learner computes, and an episodic one that the actors compute."""

from .byol_explore import ByolExplore
from .calibrated_byol import CalibratedByol
from .e3b import E3B
from .episodic import EpisodicDimensions, EpisodicNovelty
from .first_visit import FirstVisit
from .hindsight import Hindsight
from .icm import Icm
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise
from .neighbours import NearestNeighbours
from .new_place import NewPlace
from .optimistic_byol import OptimisticByol
from .rare_pixels import RarePixels
from .rnd import Rnd
from .snd import Snd
from .spr import Spr

__all__ = [  # noqa: RUF022
    "EpisodicDimensions", "EpisodicNovelty", "E3B", "FirstVisit", "NearestNeighbours", "NewPlace", "RarePixels",
    "Dimensions", "LifelongNovelty", "Rollout", "Surprise",
    "ByolExplore", "CalibratedByol", "Hindsight", "Icm", "OptimisticByol", "Rnd", "Snd", "Spr",
]  # fmt: skip
