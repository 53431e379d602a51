"""Which column is what, and reading those of positions and further values."""
