import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2]))  # the examples are not installed


@pytest.fixture(scope="session")
def settings(tmp_path_factory):
    from camera_app.rig import write_models

    return write_models(tmp_path_factory.mktemp("models"))
