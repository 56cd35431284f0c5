# E3B's elliptical episodic bonus as the only one.
model:
  episodic:
    class_path: explore57.modules.curiosity.E3B
  lifelong: null
