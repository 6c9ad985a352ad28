from pathlib import Path

import pytest
from click.testing import CliRunner

from leeboard import LeeboardError
from leeboard.cli.main import cli
from leeboard.diagnostics.code import all_codes
from leeboard.invariants import pages
from leeboard.invariants.examples import Example
from leeboard.invariants.rule import all_rules
from tests.invariants.checking import findings

RUNNABLE = [rule for rule in all_rules().values() if isinstance(rule.bad, Example)]


def run(rule, example):
    texts = [text for text in (example.before, example.model) if text]
    return findings(*texts, allow=example.allow, execute=rule.executes)


@pytest.mark.parametrize("rule", RUNNABLE, ids=lambda rule: rule.name)
def test_the_bad_example_fires_and_the_good_one_does_not(rule):
    assert rule.name in [finding.rule for finding in run(rule, rule.bad)]
    assert [f for f in run(rule, rule.good) if f.rule == rule.name or f.severity == "error"] == []


def test_rules_follow_only_rules_that_exist():
    assert {name for rule in all_rules().values() for name in rule.follows} <= all_codes().keys()


def test_the_manual_is_current():
    page = Path(__file__).parents[2] / "docs" / "rules.md"
    assert page.read_text() == pages.manual(), "run: leeboard explain --markdown > docs/rules.md"


def test_explain_prints_one_page_or_the_list():
    page = CliRunner().invoke(cli, ["explain", "dtype-drift"]).output
    assert page.startswith("## dtype-drift") and "ArgMax" in page
    listed = CliRunner().invoke(cli, ["explain"]).output.splitlines()
    assert [line.split()[0] for line in listed] == list(all_codes())


def test_explain_suggests_the_nearest_name():
    with pytest.raises(LeeboardError, match="did you mean 'dtype-drift'"):
        pages.find_rule("dtype_drfit")
