"""Tracks and examples in: from files and frames to surveyed points."""
