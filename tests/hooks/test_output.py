import json
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest

from leeboard import Finding
from leeboard.cli.formats import text
from leeboard.cli.output import emit_findings

ODD = "a\x1b[2J\n::error::b%,\u202e\udc80<&>"
FINDINGS = [
    Finding("dtype-drift", "error", f"{ODD} drifted", "step_a", "P", ODD, source="my,pass.py:12"),
    Finding("io-renamed", "warning", "y was renamed", "step_b", tensor="y", why="callers"),
    Finding("not-checked", "note", "an op is unknown"),
]
MODELS = {"step_a": Path("a.onnx"), "step_b": Path("my models/b.onnx"), "step_c": Path("c.onnx")}


@pytest.fixture
def emitted(capsys):
    def emit(output_format, findings=FINDINGS, fail_on="error"):
        emit_findings(findings, output_format, fail_on, models=MODELS)
        return capsys.readouterr().out

    return emit


@pytest.mark.parametrize("output_format", ["text", "json", "sarif", "github", "junit"])
def test_names_stay_plain_text(emitted, output_format):
    lines = emitted(output_format).split("\n")
    assert all(line.isprintable() and not line.startswith("::error::") for line in lines)


def test_the_status_follows_fail_on():
    levels = ("error", "warning", "note")
    assert [emit_findings(FINDINGS[1:], "text", level) for level in levels] == [0, 1, 1]


def test_json_keeps_names_exactly(emitted):
    first = json.loads(emitted("json"))["findings"][0]
    assert (first["tensor"], first["pass"], first["reproducer"]) == (ODD, "P", None)


def test_text_groups_like_findings_and_counts_them_all(emitted):
    like = [Finding("io-renamed", "warning", f"t{n} was renamed", tensor=f"t{n}") for n in range(4)]
    output = emitted("text", [FINDINGS[0], *like])
    assert output.count("warning[io-renamed]") == 1
    assert "3 more: t1, t2, t3" in output
    assert output.endswith("1 error, 4 warnings\n")
    assert emitted("text", []) == "no findings\n"


def test_colour_is_for_terminals_only(emitted):
    coloured = text.report(FINDINGS)
    assert coloured.startswith("\x1b[31m")
    assert emitted("text") == f"{click.unstyle(coloured)}\n"


def test_github_annotations(emitted):
    error, warning, note, _ = emitted("github").splitlines()
    assert error.startswith("::error file=my%2Cpass.py,line=12,title=dtype-drift::")
    assert "b%25," in error
    assert warning.startswith("::warning file=my models/b.onnx,title=io-renamed::y was renamed%0A")
    assert note == "::notice title=not-checked::an op is unknown"


@pytest.mark.parametrize(("fail_on", "failures"), [("error", 1), ("warning", 2)])
def test_junit(emitted, fail_on, failures):
    suite = ElementTree.fromstring(emitted("junit", fail_on=fail_on)).find("testsuite")
    assert int(suite.get("failures")) == len(suite.findall("testcase/failure")) == failures
    assert [case.get("classname") for case in suite] == ["step_a", "step_b", "step_c", "leeboard"]
