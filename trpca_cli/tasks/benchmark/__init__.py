"""Damage clean data, and score the recovery against them."""
