# No bonus, and SPR's self-predictive loss on the encoder.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Spr
  episodic: none
