"""Intervals, tests and model choice. Each is only more fits."""
