# Find the key, open the door, reach the goal: the only reward is at the end. It stops once solved.
steps: 400_000
data:
  env: MiniGrid-DoorKey-8x8-v0
model:
  family:
    discounts: [0.97]
evaluation:
  every: 10_000
  episodes: 5
  stop_at_success: 0.9
