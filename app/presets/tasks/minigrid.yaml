# MiniGrid, from the agent's own 7x7 view and its direction.
steps: 300_000
data:
  env: MiniGrid-DoorKey-8x8-v0
