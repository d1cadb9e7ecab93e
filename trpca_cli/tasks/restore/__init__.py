"""Repair data that are already damaged, and say how sure each value is."""
