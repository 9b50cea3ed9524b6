import os
from pathlib import Path

import pytest
from hypothesis import settings

from hsilab import BackendError
from hsilab.backends import NAMES, open_backend

settings.register_profile("hsilab", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("hsilab")

SHARED = Path(os.environ.get("HSILAB_SHARED", Path(__file__).parents[2] / "shared"))


def unavailable(reason):
    """A visible skip; under .ci/run, where nothing but a GPU may be missing, a failure."""
    (pytest.fail if os.environ.get("HSILAB_STRICT") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def offline():
    """No test may reach for a scene's real URL."""
    os.environ["HSILAB_OFFLINE"] = "1"
    os.environ.pop("HSILAB_MIRROR", None)


@pytest.fixture(scope="session", params=NAMES)
def backend(request):
    try:
        open_backend(request.param, 0)
    except BackendError as error:
        (pytest.skip if request.param == "cupy" else unavailable)(str(error))
    return request.param


@pytest.fixture(params=["usual", "gpu"])
def either_kernel(request, backend, monkeypatch):
    """Makes OpenCL on a CPU also run the kernels that are meant for GPUs."""
    if request.param == "gpu":
        if not getattr(open_backend(backend, 0), "is_serial", False):
            pytest.skip("for OpenCL on a CPU")
        monkeypatch.setattr(open_backend(backend, 0), "is_serial", False)


@pytest.fixture(scope="session")
def shared():
    """From a name under data/ or samples/ to its path."""

    def locate(name):
        if not (SHARED / name).exists():
            unavailable(f"{name} is not in the folder that HSILAB_SHARED names")
        return SHARED / name

    return locate
