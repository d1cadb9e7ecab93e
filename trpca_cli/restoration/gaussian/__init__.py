"""Gaussian priors, and the filter that fits them."""
