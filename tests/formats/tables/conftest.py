import pytest

from trpca_cli.formats import Hints, open_source


@pytest.fixture
def table(tmp_path):
    """Saves lines or a text as a file, and opens it with these hints."""

    def opened(text, **hints):
        path = tmp_path / "table.csv"
        path.write_bytes((text if isinstance(text, str) else "\n".join(text) + "\n").encode())
        return open_source(path, hints=Hints(**hints))

    return opened


@pytest.fixture
def written(tmp_path):
    return lambda source, values, region=(): source.write(values, region, tmp_path / "out").read_bytes().decode()
