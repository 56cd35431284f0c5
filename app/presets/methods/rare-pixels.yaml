# For images: counts of what single pixels have shown, in place of the learned places.
model:
  episodic: rare_pixels
  intrinsic_scale: 0.6
