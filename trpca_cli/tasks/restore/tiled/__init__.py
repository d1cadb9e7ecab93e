"""A restore of data that do not fit in memory. `stages.py` has its course."""
