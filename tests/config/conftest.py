import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def home():
    """A PAYKEEL_HOME with a space in its name. The user nobody cannot reach `tmp_path`."""
    with tempfile.TemporaryDirectory(prefix="paykeel home ") as folder:
        yield Path(folder)
