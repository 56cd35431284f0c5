# MiniGrid DoorKey-8x8 until it is solved, in under a minute.
base: minigrid
evaluation:
  every: 10_000
  episodes: 5
  stop_at_success: 0.9
