# Deep Sea, where one path in 2^size pays. Set --data.env_kwargs.size.
steps: 150_000
data:
  env: DeepSea-v0
