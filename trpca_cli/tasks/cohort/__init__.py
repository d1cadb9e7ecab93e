"""Cluster a cohort's samples, and find the clusters' markers."""
