"""What the data module hands to the learner and to the callbacks."""

from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """B windows of L steps each: the burn-in, the trained steps, and one more to bootstrap from.

    Step t holds an observation and the transition that led into it. A window may span episodes:
    where `first` is set, no transition leads in.
    """

    observation: Tensor  # [B, L, bytes] uint8, as laid out by EnvSpec.parts
    action: Tensor  # [B, L]
    action_prob: Tensor  # [B, L] under the policy that acted
    reward: Tensor  # [B, L] extrinsic
    novelty: Tensor  # [B, L] episodic, computed while acting
    first: Tensor  # [B, L]
    terminal: Tensor  # [B, L] a true ending, not a time limit
    state: Tensor  # [B, H] recurrent state before step 0
    weight: Tensor  # [B] importance-sampling weight
    age: Tensor  # [B] environment steps since the window began
    key: Tensor  # [B] names the window, for its new priority

    def since(self, step: int) -> "Batch":
        """The windows from `step` on. The fields that describe a whole window stay as they are."""
        return Batch(*(field[:, step:] for field in self[:STEP_FIELDS]), *self[STEP_FIELDS:])


STEP_FIELDS = Batch._fields.index("state")


class Episode(NamedTuple):
    score: float  # undiscounted extrinsic return
    length: int
    arm: int
