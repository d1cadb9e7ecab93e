"""Cluster a cohort's samples, and rank its genes."""
