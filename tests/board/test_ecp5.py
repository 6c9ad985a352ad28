import pytest

from leeboard.hardware.boards import find_board
from leeboard.hardware.devices import family_of
from leeboard.hardware.devices.ecp5 import ECP5, ecp5_part
from leeboard.hardware.estimates import design_cost, fit_report
from leeboard.hardware.place_route import DoesNotFitError, place_and_route, place_bare_design
from leeboard.hardware.place_route.tools import tool_command
from leeboard.hardware.resources import Resources
from leeboard.hardware.synthesis import synthesise
from leeboard.support.errors import LeeboardError, MissingToolError
from tests.folding.test_synthesis import matrix
from tests.layers import design_of
from tests.rtl.support import write_design


@pytest.mark.parametrize(
    ("part", "options", "luts"),
    [
        ("LFE5U-45F-6BG381C", "--45k --package CABGA381 --speed 6", 43_848),
        ("lfe5u-25f-8mg285i", "--25k --package CSFBGA285 --speed 8", 24_288),
        ("LFE5UM5G-85F", "--um5g-85k --package CABGA381 --speed 8", 83_640),
    ],
)
def test_a_part_names_its_device_and_nextpnrs_options(part, options, luts):
    found = ecp5_part(part)
    assert (" ".join(found.options), found.device.capacity.luts) == (options, luts)
    assert family_of(part) is ECP5


def test_an_unknown_part_or_tool_is_refused(monkeypatch):
    with pytest.raises(LeeboardError, match="such as LFE5U-45F"):
        ecp5_part("LFE5U-99F")
    monkeypatch.setenv("NEXTPNR_ECP5", "no-such-nextpnr")
    with pytest.raises(MissingToolError, match="unset NEXTPNR_ECP5"):
        tool_command("nextpnr-ecp5")


def test_counts_of_one_family_do_not_decide_the_fit_of_another():
    design, huge = design_of([matrix()]), Resources(luts=10**7)
    assert fit_report(huge, None, design)["fits"] == ["ULX3S-45F", "ULX3S-85F"]
    fit = fit_report(design_cost(design, ECP5), "ulx3s_45f", design, ECP5)
    assert fit["board"]["fits"] and fit["board"]["part"] == find_board("ULX3S-45F").part


@pytest.mark.needs("yosys")
@pytest.mark.parametrize(("res_type", "dsps"), [("lut", 0), ("dsp", 2)])
def test_products_go_where_the_layer_says(tmp_path, res_type, dsps):
    design = design_of([matrix(height=4, resType=res_type)])
    counted = synthesise(design, write_design(design, tmp_path), ECP5)["MVAU_0"]
    assert bool(counted.dsps) == bool(dsps) and counted.dsps <= dsps


@pytest.mark.slow
def test_a_bare_design_has_a_clock_and_a_path_through_its_layer(tmp_path):
    design = design_of([matrix(height=4, resType="lut")])
    placed = place_bare_design(design, write_design(design, tmp_path), "LFE5U-25F", 1000)
    assert 50 < placed.fmax_mhz < 1000 and not placed.met and placed.bitstream is None
    assert sum(placed.delay_by_layer.values()) == pytest.approx(1000 / placed.fmax_mhz, abs=0.6)
    assert "MVAU_0" in placed.delay_by_layer


@pytest.mark.slow
def test_too_many_products_do_not_fit():
    verilog = """module many (input clk, input [30*8-1:0] a, b, output reg [30*16-1:0] y);
      integer n;
      always @(posedge clk) for (n = 0; n < 30; n = n + 1) y[n*16+:16] <= a[n*8+:8] * b[n*8+:8];
    endmodule"""
    with pytest.raises(DoesNotFitError, match="it needs 30 DSP of 28"):
        place_and_route({"many.v": verilog.encode()}, "many", "LFE5U-25F", 50)
