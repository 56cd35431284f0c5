"""The explore57 command."""
