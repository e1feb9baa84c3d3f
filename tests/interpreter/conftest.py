import pytest

import glinfer


@pytest.fixture(params=["cpu", "gpu"])
def load(request):
    """Makes an interpreter of a model's bytes, with no delegate and then with one."""

    def interpreter(content):
        delegates = [glinfer.GpuDelegate(request.getfixturevalue("context"))] if request.param == "gpu" else []
        return glinfer.Interpreter(model_content=content, experimental_delegates=delegates)

    return interpreter
