"""The page as someone uses it who has built a network with forks for a board."""

import json

import pytest

import leeboard
from leeboard.report import render_build
from tests.build import support
from tests.build.networks import Net
from tests.report.folders import drifting, write_reports
from tests.report.test_browser import assert_on_screen, press, selected

pytestmark = pytest.mark.needs("chromium")

PARTITION = "step_create_dataflow_partition"


def skipping():
    net = Net(1)
    x = net.layer(net.activation(net.input((1, 2, 6, 6))), 4, same=True)
    for _ in range(3):
        weights = [net.weights((4, 4, 3, 3), 0) for _ in range(2)]
        branch = x
        for each in weights:
            sums = net.op("Conv", branch, each, shape=net.shapes[x], pads=[1] * 4)
            branch = net.quant(sums, 4, 0.5)
        x = net.quant(net.op("Add", x, branch), 4, 0.5)
    return net.model(net.dense(net.flatten(x), 3))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    settings = {"board": "Pynq-Z1", "target_fps": 100_000, "fifo_tradeoff": True, "verify": "none"}
    return leeboard.build(skipping(), tmp_path_factory.mktemp("skipping"), **settings)


@pytest.fixture
def page(built, show):
    return show((built.output / "report.html").read_text())


def numbers(page, selector):
    texts = page.locator(selector).all_text_contents()
    return [float(text.replace(",", "").replace("\N{EN DASH}", "0").rstrip("%")) for text in texts]


def go_to(page, built, step, name):
    press(page, "2")
    page.select_option("#step", str(built.steps.index(step)))
    page.fill("#Graph input", name)
    assert selected(page) == name


def test_fit_ports_host_nodes_and_timing(built, page):
    assert_on_screen(page, "#verdict .fit", "it fits the Pynq-Z1")
    press(page, "4")
    luts = built.resources["LUT"]
    assert_on_screen(page, "#fit", f"{luts:,} of 53,200")
    assert sum(numbers(page, "#layers tbody td:nth-child(3)")) == luts
    assert page.text_content("#layers tbody tr:last-child th") == "width converters"
    assert all(port["name"] in page.text_content("#ports") for port in built.ports)
    assert built.host_nodes
    assert all(node["why"] in page.text_content("#host") for node in built.host_nodes)
    assert "100 MHz" in page.text_content("#timing")
    assert "not placed and routed" in page.text_content("#timing")


def test_a_design_over_budget(show, tmp_path):
    settings = {"fpga_part": "xc7a35t", "resource_budget": "LUT=100,FF=90000", "verify": "none"}
    built = leeboard.build(support.DIGITS, tmp_path / "out", **settings)
    page = show(render_build(built.output))
    assert_on_screen(page, "#verdict.warning .fit", "does not fit the xc7a35t")
    press(page, "4")
    assert page.locator("#fit .bar .error").count() == 1


def test_the_routed_clock(show, tmp_path):
    timing = {"clock_mhz": 100, "fmax_mhz": 91.5, "met": False, "critical_path_ns": {"join": 10.9}}
    write_reports(drifting(tmp_path), timing=timing)
    page = show(render_build(tmp_path))
    press(page, "4")
    assert_on_screen(page, "#timing", "missed Placed and routed, it reaches 91.5 MHz")
    page.click("#timing button")
    assert selected(page) == "join"


def test_the_layers_sort_and_keep_their_headings(page):
    press(page, "4")
    column = "#layers tbody td:nth-child(3)"
    flow = numbers(page, column)
    for expected in (sorted(flow, reverse=True), sorted(flow), flow):
        page.click("#layers thead >> text=LUT")
        assert numbers(page, column) == expected
    page.locator("#layers tbody tr").last.scroll_into_view_if_needed()
    assert page.locator("#layers tbody tr").first.bounding_box()["y"] < 0
    assert_on_screen(page, "#layers thead th:nth-child(3)", "LUT")


def test_partitioning_keeps_each_layer_what_it_was(built, page):
    go_to(page, built, PARTITION, "MVAU_2")
    assert page.text_content("#inspector .kind") == "MVAU"
    assert set(page.locator(".box.new title").all_text_contents()) == {
        f"DuplicateStreams_{number}" for number in range(3)
    }
    assert page.locator(".box.changed").count() == 0
    go_to(page, built, "step_convert_to_hw", "MVAU_2_out0")
    assert "gone" not in page.text_content("#history")


def test_cycles_are_shown_only_once_a_layer_is_folded(built, page):
    cycles = json.loads((built.output / "report/estimate_layer_cycles.json").read_text())
    go_to(page, built, "step_specialize_layers", "MVAU_hls_1")
    assert "cycles" not in page.locator("#inspector dt").all_text_contents()
    press(page, "Escape", "]")
    assert f"cycles{cycles['MVAU_hls_1']:,}" in page.text_content("#inspector")


def test_escape_ends_a_search(page):
    rows = page.locator("#timeline tbody tr")
    every = rows.count()
    press(page, "/", *"zzz")
    assert rows.count() == 0
    press(page, "Escape")
    assert (page.input_value("#Timeline input[type=search]"), rows.count()) == ("", every)


@pytest.mark.parametrize("way", ["key", "tab", "button"])
def test_the_graphs_keys_work_at_once(page, way):
    press(page, "2") if way == "key" else page.click("#tab-Graph")
    if way == "button":
        page.click("#Graph >> text=Fit")
    press(page, "ArrowDown", "ArrowDown", "ArrowRight")
    assert selected(page) == "Thresholding_rtl_0"


def test_a_tensor_is_kept_across_a_step_that_lacks_it(built, page):
    for step, name in ((PARTITION, "DuplicateStreams_0_out1"), ("step_convert_to_hw", "MVAU_1")):
        go_to(page, built, step, name)
        press(page, "Escape", "[", "[")
        assert selected(page) != name
        press(page, "]", "]")
        assert selected(page) == name


def test_focus_stays_clear_of_the_timelines_headings(page):
    page.check("text=unchanged too")
    page.focus("#timeline tbody button")
    for key in ["End", *["ArrowUp"] * 25, *["ArrowLeft"] * 6]:
        press(page, key)
        assert_on_screen(page, "#timeline :focus", "")


def test_back_and_reload_keep_the_view(built, page):
    go_to(page, built, PARTITION, "MVAU_2")
    press(page, "Escape", "5")
    page.reload()
    assert page.is_visible("#fifos")
    page.go_back()
    assert_on_screen(page, ".box.selected", "MVAU_2")
    assert page.input_value("#step") == str(built.steps.index(PARTITION))
    page.go_back()
    assert page.is_visible("#timeline")


def test_the_trade_off_in_frames_a_second(built, page):
    curve = json.loads((built.output / "report/fifo_sizing.json").read_text())["tradeoff"]
    press(page, "5")
    rates = [1e8 / point["cycles_per_frame"] for point in curve]
    assert len(rates) > 1
    assert numbers(page, "#tradeoff tbody td:first-child") == pytest.approx(rates, abs=0.5)
    assert numbers(page, "#tradeoff tr.selected td:last-child") == [built.fifo_bits]


def test_a_skip_names_the_branch_that_it_waits_for(page):
    press(page, "5")
    row = page.locator("#fifos tr", has_text="DuplicateStreams_hls_0 → ").filter(has_text="branch")
    assert "waits for the branch from FMPadding_rtl_1 to " in row.first.text_content()


@pytest.mark.needs("verilator")
def test_peak_fill_is_that_of_the_simulation(show, tmp_path):
    settings = {"generate_outputs": "rtlsim_performance", "target_fps": 20_000, "verify": "none"}
    built = leeboard.build(support.DIGITS, tmp_path / "out", **settings)
    peaks = json.loads((built.output / "report/rtlsim_performance.json").read_text())["peak_fill"]
    page = show((built.output / "report.html").read_text())
    press(page, "5")
    names = page.locator("#fifos tbody th button").all_text_contents()
    shown = page.locator("#fifos tbody td:nth-child(3)").all_text_contents()
    assert names and [text.split()[0] for text in shown] == [f"{peaks[n]:,}" for n in names]


def test_the_choices_of_explore(show, tmp_path):
    flags = "-o", tmp_path / "choices.html", "--points", 4, "--format", "json"
    points = support.leeboard("explore", support.DIGITS, *flags).json["points"]
    page = show((tmp_path / "choices.html").read_text())
    assert page.locator("#Choices .point").count() == len(points) == 4
    assert_on_screen(page, "#choice .command", points[0]["command"])
    page.locator("#Choices .point").last.click()
    assert page.text_content("#choice .command") == points[-1]["command"]
    page.select_option("#resource", "FF")
    assert "estimated FF" in page.text_content("#Choices figcaption")
