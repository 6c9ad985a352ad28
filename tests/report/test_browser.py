import json
import math
import tarfile
from itertools import combinations

import onnx
import pytest

from leeboard.invariants.examples import parse_model
from leeboard.report import StageResult, TensorError, render_build, render_trace
from tests.build.support import DIGITS, build, with_module
from tests.report.folders import drifting, residual, write_reports, write_steps

pytestmark = pytest.mark.needs("chromium")

MARKUP = ["<script>", "</script><b>x</b>", "<!--", "__proto__", "$data \"'&amp;"]
DRIFT = "#timeline .change.error"
BOXES = """() => [...document.querySelectorAll('.box')].map(box => [
    box.querySelector('title').textContent,
    box.querySelector('rect').getBoundingClientRect().toJSON()])"""
# Every box that a wire runs through, leaving out the wire's two ends.
CROSSED = """() => [...document.querySelectorAll('.wire')].flatMap(wire => {
    const at = share => wire.getPointAtLength(wire.getTotalLength() * share)
        .matrixTransform(wire.getScreenCTM());
    const points = Array.from({length: 49}, (_, n) => at((n + 1) / 50));
    const boxes = [...document.querySelectorAll('.box rect')].map(r => r.getBoundingClientRect());
    return boxes.filter(r =>
        points.some(p => p.x > r.left && p.x < r.right && p.y > r.top + 2 && p.y < r.bottom - 2));
}).length"""


def selected(page):
    return page.text_content("#inspector h2")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def assert_on_screen(page, selector, text):
    """It has the text, and nothing covers it."""
    element = page.locator(selector).first
    assert text in element.text_content()
    assert element.evaluate(
        """e => { const r = e.getBoundingClientRect();
        return e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)); }"""
    )


def test_the_drift_in_mobilenet_is_on_the_first_screen(corpus, show, tmp_path):
    (archive,) = (corpus / "finn/labelselect").glob("*mobilenet*.tar.xz")
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and "/buggy/" in member.name:
                content = tar.extractfile(member).read()
                (tmp_path / member.name.rpartition("/")[2]).write_bytes(content)
    html = render_build(tmp_path)
    page = show(html)
    assert len(html.encode()) < 5e6
    assert_on_screen(page, "#verdict h2", "LabelSelect_hls_0 changed from int64 to float32")
    assert_on_screen(page, DRIFT, "int64 → float32")


def test_a_failed_build_leads_from_its_finding_to_the_graph(failed_build, show):
    page = show(render_build(failed_build))
    assert_on_screen(page, "#verdict", "pass InsertFloatFIFO, faulty_fifo.py:")
    assert_on_screen(page, DRIFT, "int64 → float32")
    press(page, "Escape")
    page.click("#tab-Findings")
    page.click(".finding.error >> text=Show in graph")
    assert_on_screen(page, ".edge.selected.error text", "int64 → float32")
    assert selected(page) == "LabelSelect_hls_0_out0"
    assert "made by TopK" in page.text_content("#history")
    before, after = (
        onnx.load(failed_build / f"reproducer/{side}.onnx").graph.node
        for side in ("before", "after")
    )
    assert page.locator(".box.new").count() == len(after) - len(before) > 0


def test_the_timeline_by_mouse(show, tmp_path):
    page = show(render_build(drifting(tmp_path)))
    names = page.locator("#timeline tbody th")
    assert names.all_text_contents() == ["inner", "a"]
    page.click("#timeline .change.declared")
    assert selected(page) == "a"
    history = page.text_content("#history")
    assert "INT16 → INT8declared (datatypes)" in history and "INT8 → UINT3undeclared" in history
    page.uncheck("label:text-is('datatype') input")
    assert names.all_text_contents() == ["inner"]
    page.check("text=unchanged too")
    assert names.count() == 8
    page.fill("#Timeline input[type=search]", "LABELS")
    assert names.all_text_contents() == ["inner"]
    page.fill("#Timeline input[type=search]", "(.*")
    assert names.count() == 0


def test_forks_and_joins_are_laid_out_apart(show, tmp_path):
    page = show(render_build(drifting(tmp_path)))
    press(page, "2")
    page.click("text=Fit")
    boxes = dict(page.evaluate(BOXES))
    for edge in ("x relu", "relu neg", "relu side", "abs join", "side join", "copy y"):
        above, below = edge.split()
        assert boxes[above]["bottom"] < boxes[below]["top"]
    for a, b in combinations(boxes.values(), 2):
        assert a["top"] != b["top"] or a["right"] < b["left"] or b["right"] < a["left"]
    assert page.evaluate(CROSSED) == 0


def test_the_graph_by_mouse(show, tmp_path):
    page = show(render_build(drifting(tmp_path)))
    page.click("text=Show in graph")
    page.click(".box:has-text('pick')")
    assert selected(page) == "pick"
    before = dict(page.evaluate(BOXES))["join"]
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 120, before["y"] + 50)
    page.mouse.up()
    dragged = dict(page.evaluate(BOXES))["join"]
    assert (dragged["x"] - before["x"], dragged["y"] - before["y"]) == pytest.approx((100, 30))
    assert selected(page) == "pick"
    page.click("[aria-label='Zoom in']")
    assert dict(page.evaluate(BOXES))["join"]["width"] == pytest.approx(1.25 * before["width"])
    page.select_option("#step", "1")
    page.click("text=Next change")
    assert selected(page) == "a"
    assert_on_screen(page, ".edge.declared text", "INT16 → INT8")


def test_everything_by_keyboard(show, tmp_path):
    page = show(render_build(drifting(tmp_path)))
    press(page, "/", *["Tab"] * 11, "ArrowDown", "Enter")
    assert selected(page) == "a"
    page.focus("#tab-Timeline")
    press(page, "ArrowRight", "/")
    page.keyboard.type("neg")
    assert (selected(page), page.text_content("#found")) == ("neg", "1 of 1")
    press(page, "Escape", "ArrowDown", "ArrowDown")
    assert selected(page) == "abs"
    press(page, "ArrowUp", "ArrowUp", "ArrowRight")
    assert selected(page) == "side"
    press(page, "n", "[")
    assert (selected(page), page.input_value("#step")) == ("labels", "2")
    press(page, "3")
    assert page.is_visible(".finding.error")


def test_light_and_dark(show, tmp_path):
    page = show(render_build(drifting(tmp_path)))

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_layers_and_fifos(show, tmp_path):
    curve = [{"total_bits": 0, "cycles_per_frame": 90}, {"total_bits": 64, "cycles_per_frame": 70}]
    fifo = {"name": "f", "depth": 8, "width_bits": 8, "one_slot_less": {"deadlock": True}}
    write_reports(
        drifting(tmp_path),
        estimate_layer_cycles={"relu": 10, "join": 70},
        estimate_layer_resources={"relu": {"LUT": 5}, "join": {"LUT": 7}, "total": {"LUT": 12}},
        fifo_sizing={"fifos": [fifo], "tradeoff": curve, **curve[1]},
        rtlsim_performance={"peak_fill": {"f": 6}},
    )
    page = show(render_build(tmp_path))
    press(page, "5")
    cells = page.locator("#fifos tbody td").all_text_contents()
    assert cells == ["8", "6 (75%)", "8", "64", "one slot less deadlocks"]
    assert page.locator(".plot .point").count() == 2
    press(page, "4")
    assert page.locator(".bottleneck th").all_text_contents() == ["joinbottleneck"]
    page.click(".bottleneck button")
    assert_on_screen(page, ".box.selected", "join")


def test_names_stay_text(show, tmp_path):
    names = dict(zip(["labels", "pick", "a", "b", "relu"], MARKUP))
    root = tmp_path / "<title><!--"
    write_reports(drifting(root, **names), estimate_layer_cycles=dict.fromkeys(MARKUP, 1))
    page = show(render_build(root))
    assert (selected(page), page.title()) == ("<script>", "<title><!-- · Leeboard")
    assert MARKUP[1] in page.text_content("#verdict h2")
    press(page, "3", "4", "5", "2")
    for name in MARKUP:
        page.fill("#Graph input", name)
        assert selected(page) == name
    assert (page.locator("script").count(), page.locator("b").count()) == (2, 0)


def test_a_graph_that_cannot_run_is_still_drawn(show, tmp_path):
    loop = parse_model("g (float[1] x) => (float[1] y) { a = Add(x, y) y = Add(a, lost) }")
    page = show(render_build(write_steps(tmp_path, step_tidy_up=loop)))
    press(page, "2")
    assert page.locator(".box").count() == page.locator(".edge").count() == 5


def test_a_build_that_saved_no_graph(show, tmp_path):
    manifest = {"format_version": 1, "model": "m.onnx", "model_digest": "", "clock_ns": 10}
    (tmp_path / "manifest.json").write_text(
        json.dumps(manifest | {"status": "failed", "steps": []})
    )
    page = show(render_build(tmp_path))
    assert "The build failed" in page.text_content("#verdict")
    press(page, "2", "3", "4", "5", "[")


def test_a_check_that_did_not_run_is_no_clean_bill(show, tmp_path):
    write_steps(tmp_path, step_tidy_up=residual())
    assert show(render_build(tmp_path)).text_content("#verdict.good") == "No drift in 1 step"
    (tmp_path / "time_per_step.json").write_text('{"step_tidy_up": 1, "step_streamline": 1}')
    told = show(render_build(tmp_path)).text_content("#verdict.warning")
    assert "not all was checked" in told and "step_streamline" in told


def test_a_trace(show):
    same = tuple((float(n), float(n)) for n in range(10))
    tensors = [
        TensorError("a", "a", "first", "equal", snr_db=math.inf, pairs=same),
        TensorError("b", "b", MARKUP[1], "fault", 4, 0.4, 0.1, 12.5, (*same, (1, 5)), "at [0, 3]"),
        TensorError("c", "c", "last", "inherited", math.nan, pairs=((1, math.nan), (2, 2))),
        TensorError("d", "", "fused", "not-compared"),
    ]
    page = show(
        render_trace(
            tensors, "<script>", "b", [StageResult("python", True), StageResult("rtl", False)]
        )
    )
    assert_on_screen(page, "#verdict h2", f"first divergence is at {MARKUP[1]}")
    assert page.locator("tr.selected td").all_text_contents()[1:] == ["4", "0.4", "10%", "12.5 dB"]
    assert page.locator(".sample").count() == 11 and page.locator(".sample.off").count() == 1
    assert page.locator(".plot .area").count() == page.locator("#stages .error").count() == 1
    page.click("tbody tr >> nth=0")
    press(page, "ArrowDown", "ArrowDown")
    assert selected(page) == "last" and "1 pair with NaN" in page.text_content("#inspector")
    press(page, "/", "f", "u")
    assert page.locator("tbody tr:visible").count() == 1


def test_each_step_is_shown_as_proved_sampled_or_refuted(show, tmp_path):
    settings = {"extra_passes": {"step_tidy_up": "slips:kept", "step_streamline": "slips:faulty"}}
    code = """
        from onnx.helper import make_node

        from tests.proof.test_everywhere import nudged

        def faulty(model):
            return nudged(model)

        def kept(model):
            first = model.graph.node[0]
            x, first.input[0] = first.input[0], "same"
            model.graph.node.insert(0, make_node("Add", [x, "sine"], ["same"]))
            model.graph.node.insert(0, make_node("Sin", ["zero"], ["sine"]))
            model.graph.node.insert(0, make_node("Sub", [x, x], ["zero"]))
            return model
    """
    build(DIGITS, tmp_path, *with_module(tmp_path, "slips", code, settings))
    page = show((tmp_path / "out" / "report.html").read_text())
    chips = page.locator("#timeline .chip.proof")
    words = [chips.nth(n).get_attribute("aria-label") for n in range(chips.count())]
    assert words == ["proved", "sampled", "refuted"]
