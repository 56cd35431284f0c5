"""Prioritized sequence replay: compressed chunks, their priorities, and their files."""
