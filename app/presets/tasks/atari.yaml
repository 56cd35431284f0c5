# Atari under Agent57's protocol, at sizes for a GPU.
steps: 50_000_000
data:
  env: ALE/MontezumaRevenge-v5
  batch_size: 32
  sequence_length: 80
  burn_in: 40
  replay_ratio: 4
  capacity: 4_000_000
  warmup: 20_000
  importance_exponent: 0.4
  max_epsilon: 0.2
  min_epsilon: 0.002
model:
  network:
    channels: [32, 64, 64]
    embedding: 512
    state: 512
    hidden: 256
  family:
    size: 8
    max_beta: 3
    discounts: [0.997, 0.99]
    intrinsic_discount: 0.99
  backup:
    unbiased: false
    trace_decay: 0.9
    advantage_learning: 0.5
  lifelong:
    class_path: explore57.modules.curiosity.ByolExplore
    init_args:
      loss_weight: 0.05
  normalization:
    decay: 0.99
  episodic: rare_pixels
  repeat_penalty: 0
  reward_floor: 1
  intrinsic_scale: 0.5
  scale_rewards: false
  normalize_td_errors: false
  inverse_dynamics_weight: 0.05
  overlap_weight: 0
  optimizer: adam
  learning_rate: 3e-4
  target_rate: 0.05
evaluation:
  every: 5_000_000
  episodes: 8
