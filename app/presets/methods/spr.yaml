# No bonus, and SPR's self-predictive loss on the encoder.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Spr
  episodic: none
  inverse_dynamics_weight: 0
  overlap_weight: 0
  intrinsic_scale: 0
  family:
    prior_scale: 0
