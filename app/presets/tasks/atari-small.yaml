# Atari at sizes for a few CPU cores.
base: atari
steps: 2_000_000
data:
  num_envs: 16
  batch_size: 16
  sequence_length: 20
  burn_in: 4
  sequence_period: 20
  capacity: 1_000_000
  warmup: 10_000
  max_epsilon: 0.05
model:
  network:
    channels: [16, 32, 32]
    embedding: 128
    state: 64
    hidden: 128
  family:
    size: 4
    discounts: [0.99]
    intrinsic_discount: 0.97
  backup:
    trace_decay: 0.8
  optimizer: soap
  learning_rate: 1e-3
evaluation:
  every: 100_000
