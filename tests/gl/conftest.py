import pytest

from support.gl_models import doubler


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "doubler.tflite"
    path.write_bytes(doubler(3))
    return path
