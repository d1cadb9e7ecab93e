import sys

import numpy as np
import pytest
from scipy import ndimage

#: With no memory counted for the libraries, a budget of a few MB cuts small data into many tiles.
_WITHOUT_OVERHEAD = """
import trpca_cli.config.job as job, trpca_cli.formats.regions as regions, trpca_cli.reporting.report as report
job._LIBRARIES = job._DRAWING = 0
regions.PIECE_ENTRIES = 4000
report._write_figures = lambda *_: []
from trpca_cli.cli import main
main()
"""


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr("trpca_cli.config.job._LIBRARIES", 0)
    monkeypatch.setattr("trpca_cli.config.job._DRAWING", 0)
    monkeypatch.setattr("trpca_cli.formats.regions.PIECE_ENTRIES", 4000)
    monkeypatch.setattr("trpca_cli.formats.mapped._STRETCH_BYTES", 20_000)


@pytest.fixture(scope="session")
def command():
    """The words that start `trpca-run` with small tiles, in a process of its own."""
    return [sys.executable, "-c", _WITHOUT_OVERHEAD, "threads=1"]


@pytest.fixture(scope="session")
def field():
    """A smooth random field from 40 to 200, with a little noise."""

    def make(shape, seed=0, smoothness=3, noise=0.5):
        rng = np.random.default_rng(seed)
        values = ndimage.gaussian_filter(rng.normal(size=shape), smoothness, mode="wrap")
        return (40 + 160 * (values - values.min()) / np.ptp(values) + noise * rng.normal(size=shape)).astype(np.float32)

    return make


@pytest.fixture(scope="session")
def holed():
    def make(values, share=0.2):
        return np.where(np.random.default_rng(1).random(values.shape) < share, np.nan, values)

    return make
