"""Solvers that fit explicit factors."""
