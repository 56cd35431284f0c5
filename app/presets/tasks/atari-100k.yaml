# The Atari 100k benchmark: two hours of play.
base: atari-small
steps: 100_000
data:
  env_kwargs:
    full_action_space: false
    evaluation_epsilon: 0.001
  num_envs: 8
  replay_ratio: 16
  capacity: 100_000
  warmup: 2_000
evaluation:
  every: 100_000
  episodes: 100
