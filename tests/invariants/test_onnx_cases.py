"""onnx's own test models are valid, so nothing in them is an error or a warning."""

import warnings
from pathlib import Path

import onnx
import pytest

from leeboard import check


@pytest.fixture(scope="module")
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def alarms(cases, **options):
    found = {case.name: check(case.model, **options) for case in cases}
    return [(name, str(f)) for name, each in found.items() for f in each if f.severity != "note"]


def test_node_cases(node_cases):
    assert len(node_cases) > 1000
    assert alarms(node_cases) == []


@pytest.mark.parametrize("name", ["inception_v1", "shufflenet", "squeezenet"])
def test_light_models(name):
    path = Path(onnx.__file__).parent / "backend/test/data/light" / f"light_{name}.onnx"
    assert [finding for finding in check(path) if finding.severity != "note"] == []
