# RND with a self-supervised target as the only bonus.
model:
  lifelong:
    class_path: explore57.modules.curiosity.Snd
  episodic: none
