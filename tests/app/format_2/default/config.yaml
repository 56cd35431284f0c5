# explore57 run
# lightning.pytorch==2.6.6
seed_everything: 0
steps: 6000
run_dir: null
checkpoint_seconds: 2.0
data:
  env: CartPole-v1
  env_kwargs: null
  num_envs: 4
  env_subprocesses: false
  batch_size: 4
  sequence_length: 8
  burn_in: 2
  sequence_period: 4
  replay_ratio: 4.0
  capacity: 600
  warmup: 64
  priority_exponent: 0.6
  importance_exponent: 0.6
  max_epsilon: 0.1
  min_epsilon: 0.005
  max_repeat: 1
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
    waves: 8
    separate: false
    reads_rewards: false
  family:
    size: 4
    max_beta: 1.0
    beta_spacing: geometric
    discounts:
    - 0.99
    intrinsic_discount: 0.9
    prior_scale: 0.0
  backup:
    rescale: true
    mix: identity
    trace: soft_watkins
    trace_decay: 0.95
    trace_tolerance: 0.1
    advantage_learning: 0.7
  lifelong:
    class_path: explore57.modules.curiosity.CalibratedByol
    init_args:
      horizon: 1
      loss_weight: 0.01
      hidden: 8
      noise_aversion: 0.5
  normalization:
    decay: 0.9
    standardize: false
    threshold: ema
  episodic: auto
  episodic_memory: 4096
  repeat_penalty: 0.05
  familiar_share: 0.2
  intrinsic_scale: 0.2
  win_bonus: 0.0
  scale_rewards: true
  extrinsic_weight: 1.0
  inverse_dynamics_weight: 0.01
  overlap_weight: 0.03
  target_rate: 0.05
  optimizer: soap
  learning_rate: 0.005
  adam_epsilon: 1.0e-08
  max_gradient_norm: 40.0
  encoder:
    class_path: explore57.modules.networks.encoders.Encoder
  target_period: 1
  boost_rewards_to: 1.0
evaluation:
  every: 20000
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
  max_epochs: -1
  min_epochs: null
  max_steps: -1
  min_steps: null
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
