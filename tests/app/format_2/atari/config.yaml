# explore57 run
# lightning.pytorch==2.6.6
seed_everything: 0
steps: 240
run_dir: null
checkpoint_seconds: 120.0
data:
  env: ALE/Alien-v5
  env_kwargs:
    max_num_frames_per_episode: 600
    img_height: 36
    img_width: 36
  num_envs: 4
  env_subprocesses: false
  batch_size: 4
  sequence_length: 8
  burn_in: 2
  sequence_period: 4
  replay_ratio: 4.0
  capacity: 5000
  warmup: 64
  priority_exponent: 0.8
  importance_exponent: 0.4
  max_epsilon: 0.05
  min_epsilon: 0.002
  max_repeat: 50
  bandit_window: 160
  bandit_epsilon: 0.5
model:
  network:
    channels:
    - 2
    - 2
    - 2
    embedding: 8
    state: 8
    hidden: 8
    waves: 64
    separate: false
    reads_rewards: false
  family:
    size: 4
    max_beta: 3.0
    beta_spacing: geometric
    discounts:
    - 0.99
    intrinsic_discount: 0.97
    prior_scale: 0.0
  backup:
    rescale: true
    mix: identity
    trace: peng
    trace_decay: 0.8
    trace_tolerance: 0.1
    advantage_learning: 0.5
  lifelong:
    class_path: explore57.modules.curiosity.ByolExplore
    init_args:
      horizon: 1
      loss_weight: 0.05
      center_targets: true
      max_width: null
  normalization:
    decay: 0.99
    standardize: false
    threshold: ema
  episodic: rare_pixels
  episodic_memory: 4096
  repeat_penalty: 0.0
  familiar_share: 1.0
  intrinsic_scale: 0.5
  win_bonus: 0.0
  scale_rewards: false
  extrinsic_weight: 1.0
  inverse_dynamics_weight: 0.0
  overlap_weight: 0.0
  target_rate: 0.05
  optimizer: adam
  learning_rate: 0.001
  adam_epsilon: 1.0e-08
  max_gradient_norm: 40.0
  encoder:
    class_path: explore57.modules.networks.encoders.Encoder
  target_period: 1
  boost_rewards_to: 100.0
evaluation:
  every: 100000
  episodes: 2
  stop_at_success: null
reporting:
  every: null
video:
  seconds: 300.0
  max_steps: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: 3
  min_epochs: null
  max_steps: -1
  min_steps: 2
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: null
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
