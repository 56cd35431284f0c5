# RND with a self-supervised target as the only bonus.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Snd
  episodic: none
  inverse_dynamics_weight: 0
  overlap_weight: 0
  family:
    prior_scale: 0
