"""JUnit XML: a test case for each finding, and a passing one for each step that has none."""

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from leeboard.cli.formats.places import ModelFiles, place_of
from leeboard.diagnostics.finding import Finding, Severity, at_least
from leeboard.diagnostics.wording import described, printable


def document(findings: Sequence[Finding], fail_on: Severity, models: ModelFiles) -> str:
    """A finding below `fail_on` is a case that passes, with the finding as its output."""
    root = Element("testsuites", name="leeboard")
    suite = SubElement(root, "testsuite", name="leeboard")
    for step in dict.fromkeys([*models, *(finding.step for finding in findings)]) or [None]:
        group = printable(step or "leeboard")
        own = [finding for finding in findings if finding.step == step]
        if not own:
            SubElement(suite, "testcase", classname=group, name="no findings")
        for finding in own:
            suite.append(_case(finding, group, fail_on, models))
    failures = len(at_least(findings, fail_on))
    for element in (root, suite):
        element.attrib |= {"tests": str(len(suite)), "failures": str(failures), "errors": "0"}
    ElementTree.indent(root)
    return ElementTree.tostring(root, "us-ascii", xml_declaration=True).decode("ascii")  # type: ignore[no-any-return]


def _case(finding: Finding, group: str, fail_on: Severity, models: ModelFiles) -> Element:
    name = " ".join(filter(None, [finding.rule, finding.pass_name, finding.tensor or finding.node]))
    case = Element("testcase", classname=group, name=printable(name))
    if place := place_of(finding, models):
        case.set("file", printable(place.path.as_posix()))
        if place.line:
            case.set("line", str(place.line))
    if at_least([finding], fail_on):
        detail = SubElement(case, "failure", type=finding.rule, message=printable(finding.message))
    else:
        detail = SubElement(case, "system-out")
    detail.text = described(finding)
    return case
