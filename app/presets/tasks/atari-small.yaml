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
model:
  encoder:
    class_path: explore57.modules.networks.patches.PatchEncoder
  network:
    channels: [16, 32, 32]
    embedding: 128
    state: 64
    hidden: 128
  family:
    discounts: [0.99]
    intrinsic_discount: 0.97
evaluation:
  every: 100_000
