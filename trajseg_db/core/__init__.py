"""Algorithms: numpy arrays in, arrays out. Nothing here knows of files or databases."""
