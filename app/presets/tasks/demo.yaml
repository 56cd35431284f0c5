# Find the key, open the door, reach the goal: the only reward is at the end. It stops once solved.
base: minigrid
evaluation:
  every: 10_000
  episodes: 5
  stop_at_success: 0.9
