import numpy as np
import pytest

from tests.build.support import built
from tests.debug.models import DIGITS


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """A folder with a build of the example in `out`, and four samples in `samples.npz`."""
    folder = tmp_path_factory.mktemp("digits")
    with np.load(DIGITS / "samples.npz") as arrays:
        samples = {"x": next(arrays[name] for name in arrays.files if name != "labels")[:4]}
    built(DIGITS / "model.onnx", folder, "--verify", "none", samples=samples)
    return folder
