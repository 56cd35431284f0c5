# Any Gymnasium environment. These are the defaults, so it can be left out.
data:
  env: CartPole-v1
