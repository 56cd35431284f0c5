# Deep Sea, where one path in 2^size pays. Set --data.env_kwargs.size.
steps: 150_000
data:
  env: DeepSea-v0
  batch_size: 32
  sequence_length: 10
  burn_in: 0
  priority_exponent: 0.9
  importance_exponent: 0
  max_repeat: 1
model:
  network:
    state: 32
    hidden: 192
  family:
    size: 12
    intrinsic_discount: 0.99
    prior_scale: 2.0  # a bonus pays only for what was tried, and here one untried action hides all that follows
  backup:
    trace_decay: 0.7
    trace_tolerance: 0.02
    advantage_learning: 0
  lifelong:
    class_path: explore57.modules.curiosity.ByolExplore
    init_args:
      loss_weight: 0.1
  reward_floor: 1
  intrinsic_scale: 0.1
  inverse_dynamics_weight: 0.1
  learning_rate: 2e-3
  target_rate: 0.2
