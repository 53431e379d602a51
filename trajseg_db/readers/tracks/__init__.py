"""The fixes of all sources, gathered into trajectories."""
