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
model:
  network:
    channels: [32, 64, 64]
    embedding: 512
    state: 512
    hidden: 256
  family:
    discounts: [0.997, 0.99]
    intrinsic_discount: 0.99
evaluation:
  every: 5_000_000
  episodes: 8
