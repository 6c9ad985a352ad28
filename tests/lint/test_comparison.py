"""Sorting the faults of a pass and of its base."""

from leeboard.diagnostics.codes.passes import NeverFired
from leeboard.lint.comparison import compare
from leeboard.lint.records import Answer, Evidence, Observation, Subject

SUBJECT = Subject("flow:Fuse", "Fuse", (), frozenset(), is_named=True)
NEVER_FIRED = Evidence(NeverFired.finding("Fuse changed none of 90 graphs"))
FIRED, IDLE = ({b"graph": Observation(each, (), each, 2)} for each in ("fired", "idle"))


def test_a_pass_that_fires_only_on_the_other_version_s_graphs_has_fired():
    unlucky, lucky = Answer((NEVER_FIRED,), FIRED), Answer((), FIRED)
    for new, old in ((unlucky, lucky), (lucky, unlucky)):
        result = compare(SUBJECT, new, old)
        assert (result.new, result.existing, result.mended) == ((), (), ())


def test_a_pass_that_starts_or_stops_firing_is_told():
    idle, firing = Answer((NEVER_FIRED,), IDLE), Answer((), FIRED)
    assert compare(SUBJECT, firing, idle).mended == (NEVER_FIRED,)
    assert [each.finding.rule for each in compare(SUBJECT, idle, firing).new] == ["never-fired"]
