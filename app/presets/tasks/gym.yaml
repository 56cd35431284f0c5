# Any Gymnasium environment with discrete actions. Its settings are the defaults.
data:
  env: CartPole-v1
