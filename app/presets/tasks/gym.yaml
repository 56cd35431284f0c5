# Any Gymnasium environment. Its settings are the defaults.
data:
  env: CartPole-v1
