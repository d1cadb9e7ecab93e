"""Typed settings, and the checks that are made before any work."""
