# MiniGrid, from the agent's own 7x7 view and its direction.
steps: 300_000
data:
  env: MiniGrid-DoorKey-8x8-v0
  importance_exponent: 0
  min_epsilon: 0.03
model:
  family:
    max_beta: 1.0
    discounts: [0.97]
    intrinsic_discount: 0.8
  backup:
    trace_decay: 0.8
  learning_rate: 6e-4
  target_rate: 0.1
