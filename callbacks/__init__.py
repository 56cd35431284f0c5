"""Callbacks. Each is the only writer of one piece of state."""
