# BYOL-Explore's reward alone: the world model's error over 8 steps, normalised and prioritised.
model:
  lifelong:
    class_path: explore57.modules.curiosity.ByolExplore
    init_args:
      horizon: 8
      max_width: 256
  episodic: none
