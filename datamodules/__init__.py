"""Everything that moves data: environments, collectors, replay and the data module."""
