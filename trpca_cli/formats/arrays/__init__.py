"""Formats that store an array and its metadata."""
