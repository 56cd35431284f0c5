# MiniGrid, from the agent's own 7x7 view and its direction.
steps: 300_000
data:
  env: MiniGrid-DoorKey-8x8-v0
  importance_exponent: 0
model:
  family:
    discounts: [0.95]
  backup:
    trace_decay: 0.5
  win_bonus: 5  # a rewarded ending is always the goal here
  extrinsic_weight: 10
  learning_rate: 2e-3
  target_rate: 0.2
