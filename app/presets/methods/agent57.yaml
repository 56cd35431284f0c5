# Agent57 as published. The task's preset still sets the sizes and the optimizer.
data:
  priority_exponent: 0.9
  importance_exponent: 0
  max_epsilon: 0.4
  min_epsilon: 0.00026  # 0.4 ** 9
  max_repeat: 1
model:
  network:
    separate: true
    reads_rewards: true
  family:
    size: 32
    max_beta: 0.3
    beta_spacing: sigmoid
    discounts: [0.9999, 0.997, 0.99]
    intrinsic_discount: null
    prior_scale: 0
  backup:
    unbiased: false
    trace: retrace
    trace_decay: 0.95
    advantage_learning: 0
  target_rate: 1
  target_period: 1500
  # NGU's reward: episodic * clip(1 + (error - mean) / deviation, 1, 5)
  episodic: nearest_neighbours
  episodic_memory: 30_000
  lifelong:
    class_path: explore57.modules.curiosity.Rnd
  normalization:
    standardize: true
    threshold: none
  reward_floor: 1
  intrinsic_scale: 30.5  # NGU's kernel gives this at the usual distance, where ours gives 1
  normalize_td_errors: false
  overlap_weight: 0
  boost_rewards_to: null
