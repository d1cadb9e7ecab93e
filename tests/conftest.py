import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of oracles and real data."""
    folder = os.environ.get("TRPCA_REFERENCE_DIR")
    if not folder or not Path(folder, "oracles").is_dir():
        pytest.skip("TRPCA_REFERENCE_DIR does not name the folder of oracles and real data")
    return Path(folder).resolve()
