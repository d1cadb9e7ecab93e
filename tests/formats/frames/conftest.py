import numpy as np
import pytest

from trpca_cli.formats import open_source


@pytest.fixture(scope="session")
def load():
    return lambda path, **choices: open_source(path, **choices).read()


@pytest.fixture(scope="session")
def rewrite():
    """Restores a file. By default the first entry becomes the last, so that the result is no mere copy."""

    def swap(values):
        values.flat[0] = values.flat[-1]
        return values

    def write(path, change=swap, region=(), **choices):
        source = open_source(path, **choices)
        source.check_writable(region)
        return source.write(change(np.array(source.read(region), float)), region, path.parent / "out")

    return write


@pytest.fixture(scope="session")
def losses():
    return lambda path, region=(), **choices: " ".join(open_source(path, **choices).check_writable(region))
