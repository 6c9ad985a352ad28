import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models, pairs and FINN builds."""
    path = Path(os.environ.get("LEEBOARD_CORPUS", ROOT.parent / "shared")).resolve()
    if not (path / "models").is_dir():
        pytest.skip(f"no corpus at {path}; set LEEBOARD_CORPUS")
    return path


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    if "LEEBOARD_CACHE" not in os.environ:
        os.environ["LEEBOARD_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for tool in marker.args:
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not on PATH")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return without_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return without_skips_in_ci((yield))


def without_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr[-1]}"
    return report
