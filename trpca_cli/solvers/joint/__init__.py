"""A low-rank model of samples that were measured in several views."""
