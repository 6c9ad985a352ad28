"""Which finding stands for a line that several show."""

from itertools import permutations

import onnx.parser

from leeboard import search
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import freeze
from leeboard.invariants.contract import Contract
from leeboard.lint.merging import merged

HEADER = '<ir_version: 8, opset_import: ["": 13]>'


def test_a_false_datatype_is_told_before_what_it_leads_to():
    model = freeze(onnx.parser.parse_model(HEADER + "g (float[2] x) => (float[2] y) {y = Neg(x)}"))
    tested = search.Tested("Annotate", "flow:Annotate", Contract.of(()))
    for rules in permutations(("accumulator-too-narrow", "runtime-mismatch", "annotation-unsound")):
        findings = [Finding(rule, "error", "", source="flow.py:7") for rule in rules]
        ((_, kept),) = merged([(tested, search.Fault(each, model)) for each in findings])
        assert kept.finding.rule == "annotation-unsound"
