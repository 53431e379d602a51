"""Timings and accuracy. Run a module from the repository root, as in `python -m benchmarks.accuracy`."""
