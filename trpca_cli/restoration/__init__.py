"""Restoration as a library: arrays in, arrays out. `pipeline.py` explains it."""
