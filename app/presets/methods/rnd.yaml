# Random network distillation as the only bonus.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Rnd
  episodic: none
  inverse_dynamics_weight: 0
  overlap_weight: 0
  family:
    prior_scale: 0
