# No bonus, and all else equal: the control for any claim about a bonus.
model:
  lifelong: null
  episodic: none
