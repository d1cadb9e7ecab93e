"""One trial, sweeps of trials and the results folder."""
