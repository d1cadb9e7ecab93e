"""Solvers that work on a cross of rows and columns, and the geometry that they share."""
