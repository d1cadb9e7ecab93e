"""Scores for recovery, foreground detection and clustering."""
