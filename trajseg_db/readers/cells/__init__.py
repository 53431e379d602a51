"""Cells to text, numbers and times, however they are spelled."""
