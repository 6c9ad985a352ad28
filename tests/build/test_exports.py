"""Whole networks as exporters write them, against qonnx's executor."""

from collections import Counter

import numpy as np
import pytest

from tests.build.exports import exported
from tests.build.networks import qonnx_outputs
from tests.build.support import build, host_products, run

# What the generator makes on purpose that hardware does not have.
KNOWN_LIMITS = ("thresholds are made for", "divide by fewer elements", "and hardware has at most")


def outcome_of(seed, folder, backend="python"):
    """`refused`, `tied` if the build counts rounding ties, or else `equal`."""
    folder.mkdir()
    export = exported(seed)
    flags = () if backend == "python" else ("--verify", backend, "--target-fps", "20000")
    outcome = build(export.model, folder, *flags, samples={"x": export.x})
    if outcome.status == 2:
        reasons = outcome.json["error"].splitlines()[1:]
        assert reasons, (seed, outcome.err)
        assert all(any(limit in line for limit in KNOWN_LIMITS) for line in reasons), (
            seed,
            reasons,
        )
        return "refused"
    rules = {each["rule"] for each in outcome.findings("error", "warning")}
    assert outcome.status == 0, (seed, outcome.findings("error"))
    assert rules <= {"stays-on-host", "unreachable-target", "vitis-width"}, (seed, outcome.json)
    if host_products(folder):
        reasons = [f["why"] for f in outcome.json["findings"] if f["rule"] == "stays-on-host"]
        assert all(any(limit in why for limit in KNOWN_LIMITS) for why in reasons), (seed, reasons)
        return "refused"
    if "rounding-ties" in [each["rule"] for each in outcome.findings("note")]:
        return "tied"
    (actual,), _ = run(folder, "--backend", backend)
    (wanted,) = qonnx_outputs(export.twin, {"x": export.x[:, np.newaxis]})
    # The last layer's float sums round, in qonnx, at the size of their terms.
    atol = 2e-5 * max(np.abs(wanted).max(), 1)
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=atol, err_msg=f"seed {seed}")
    return "equal"


def assert_mostly_built(seeds, folder, backend="python", share=0.9):
    counts = Counter(outcome_of(seed, folder / str(seed), backend) for seed in seeds)
    print(dict(counts))
    assert counts["equal"] + counts["tied"] >= share * len(seeds), counts
    assert counts["equal"] > counts["tied"], counts


@pytest.mark.parametrize("first", [0, 50])
def test_a_hundred_networks(first, tmp_path):
    assert_mostly_built(range(first, first + 50), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(10_000, 12_000, 200))
def test_two_thousand_networks(first, tmp_path):
    assert_mostly_built(range(first, first + 200), tmp_path)


@pytest.mark.slow
@pytest.mark.needs("g++")
@pytest.mark.parametrize("first", range(10_000, 10_200, 50))
def test_networks_in_cpp(first, tmp_path):
    assert_mostly_built(range(first, first + 50), tmp_path, "cppsim", share=0.8)


@pytest.mark.slow
@pytest.mark.needs("verilator")
@pytest.mark.parametrize("first", range(10_200, 10_236, 12))
def test_networks_in_verilog(first, tmp_path):
    assert_mostly_built(range(first, first + 12), tmp_path, "rtlsim", share=0.7)


@pytest.mark.parametrize("seed", [10_285, 10_413, 11_114])
def test_networks_with_twin_elements_are_not_refuted(seed, tmp_path):
    assert outcome_of(seed, tmp_path / "network") != "refused"
