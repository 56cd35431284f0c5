# Deep Sea. Choose the size with --data.env_kwargs '{"size": 20}'.
steps: 100_000
data:
  env: DeepSea-v0
