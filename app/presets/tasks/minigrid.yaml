# MiniGrid, from the agent's own 7x7 view and its direction.
steps: 300_000
data:
  env: MiniGrid-DoorKey-8x8-v0
  importance_exponent: 0
  max_repeat: 1
model:
  family:
    discounts: [0.95]
  backup:
    trace_decay: 0.5
  lifelong:
    class_path: explore57.modules.curiosity.CalibratedByol
    init_args:
      noise_aversion: 0  # what cannot be foreseen here is an unseen room, not noise
  win_bonus: 5  # a rewarded ending is always the goal here
  extrinsic_weight: 10
  learning_rate: 2e-3
  target_rate: 0.2
