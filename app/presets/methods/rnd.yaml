# Random network distillation as the only bonus.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Rnd
  episodic: none
