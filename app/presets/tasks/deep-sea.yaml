# Deep Sea, where one path in 2^size pays. Set --data.env_kwargs.size.
steps: 150_000
data:
  env: DeepSea-v0
  batch_size: 32
  sequence_length: 10
  burn_in: 0
model:
  network:
    state: 32
    hidden: 192
  family:
    size: 12
    max_beta: 30
    discounts: [0.99]
    intrinsic_discount: 0.99
    prior_scale: 3.0  # a bonus pays only for what was tried, and here one untried action hides all that follows
  intrinsic_scale: 0.05
