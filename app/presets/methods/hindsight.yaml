# BYOL-Hindsight as the only bonus: curiosity that noise cannot capture.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Hindsight
  episodic: none
