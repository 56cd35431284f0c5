"""Videos of episodes, and maps of where the agent has been."""
