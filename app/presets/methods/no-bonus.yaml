# The recurrent learner alone: the control for any claim about exploration.
model:
  lifelong: null
  episodic: none
  inverse_dynamics_weight: 0
  overlap_weight: 0
  family:
    prior_scale: 0
