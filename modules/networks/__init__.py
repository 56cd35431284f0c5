"""Layers only: no losses, no state between calls."""
