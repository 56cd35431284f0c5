"""The intrinsic reward: a lifelong factor from the learner, and an episodic one from acting."""

from .byol_explore import ByolExplore
from .calibrated_byol import CalibratedByol
from .lifelong import Dimensions, LifelongNovelty, Rollout, Surprise

__all__ = ["ByolExplore", "CalibratedByol", "Dimensions", "LifelongNovelty", "Rollout", "Surprise"]
