"""Sampling schemes and noise models: what a benchmark does to clean data."""
