"""Hydra configs, installed as `trpca_cli.conf`."""
