import pytest

from tests.build.support import DIGITS, QUICK, built, products


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    built(DIGITS, folder, *QUICK)
    return products(folder)
