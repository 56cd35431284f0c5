# The intrinsic curiosity module as the only bonus.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Icm
  episodic: none
