import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import leeboard
from leeboard.hardware.design import read_design
from leeboard.hardware.layers.duplicate import DuplicateSpec
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.hardware.sizing import CERTIFICATE_KEY
from leeboard.hardware.sizing.certificate import Certificate
from leeboard.hardware.sizing.certify import certify
from leeboard.hardware.sizing.verifier import verify
from leeboard.ops.finn.plumbing import Fifo
from tests.fifo.networks import crossing, edited, random_network, sized


def certified(model):
    plan, model = sized(model)
    design = read_design(model)
    certificate = certify(plan, design)
    return replace(model, metadata={CERTIFICATE_KEY: certificate.to_text()}), design, certificate


@pytest.fixture(scope="module")
def proof():
    return certified(random_network(5))


def findings(model, text=None):
    model = replace(model, metadata={CERTIFICATE_KEY: text}) if text is not None else model
    return [f for f in leeboard.check(model) if "certificate" in f.rule + f.message]


def test_a_true_certificate_passes_the_checker_under_any_names(proof):
    model, _, _ = proof
    nodes = tuple(node._replace(name=f"n_{n}") for n, node in enumerate(model.graph.nodes))
    assert not findings(model)
    assert not findings(replace(model, graph=replace(model.graph, nodes=nodes)))


@pytest.mark.parametrize("change", [-1, 1])
def test_any_other_depth_is_found(proof, change):
    model, design, _ = proof
    fifos = [layer for layer in design.layers if isinstance(layer.op, Fifo)]
    assert len(fifos) > 1
    for fifo in fifos:
        (finding,) = findings(edited(model, fifo.name, depth=fifo.op.depth + change))
        assert (finding.rule, finding.severity) == ("fifo-certificate", "error")


def test_no_event_can_be_moved_earlier(proof):
    """The schedule is the earliest there is, so each event is held by something."""
    _, design, certificate = proof
    rng = np.random.default_rng(0)
    for track, own in enumerate(certificate.times):
        moved = own.copy()
        moved[rng.choice(np.flatnonzero(own > 0))] -= 1
        times = (*certificate.times[:track], moved, *certificate.times[track + 1 :])
        assert verify(design, replace(certificate, times=times))


def test_false_claims_are_rejected(proof):
    _, design, true = proof
    slower = true.period + 1
    for claims, problem in [
        ({"period": true.period - 1}, "schedule"),
        ({"period": slower, "limit": None}, "takes as long as"),
        ({"period": true.period + Fraction(1, 2), "limit": None}, "schedule"),
        ({"limit": true.period - 1}, "its own limit"),
        ({"limit": true.period * 1000}, "needs its depth"),
        ({"binding": {}}, "needs its depth"),
        ({"times": true.times[:-1]}, "other layers"),
    ]:
        assert problem in verify(design, replace(true, **claims)).problem, claims


def test_a_forged_cycle_is_rejected(proof):
    _, design, true = proof
    for place, cycle in true.binding.items():
        forgeries = [
            replace(cycle, hops=cycle.hops[1:], events=cycle.events[1:]),
            replace(cycle, events=cycle.events + 10**6),
            replace(cycle, waits=tuple((layer, 99) for layer, _ in cycle.waits)),
            *(other for key, other in true.binding.items() if key != place),
        ]
        for forged in forgeries:
            flaw = verify(design, replace(true, binding=true.binding | {place: forged}))
            assert flaw.layer == design.layers[place].name


def test_waits_that_meet_within_a_cycle_are_no_proof_against_deadlock(monkeypatch):
    _, design, certificate = certified(crossing())

    def with_a_loop(spec, plain=DuplicateSpec.schedule):
        schedule = plain(spec)
        beats = np.arange(schedule.lengths[0])
        loop = (Wait(0, beats, 0, beats, 0),)
        return Schedule(schedule.lengths, schedule.waits + loop)

    monkeypatch.setattr(DuplicateSpec, "schedule", with_a_loop)
    assert "within one cycle" in verify(design, certificate).problem


@pytest.mark.parametrize(
    "damage",
    [
        {"period": [1, 0]},
        {"period": [10**40, 1]},
        {"period": [1.5, 1]},
        {"times": ["AQ=="]},
        {"times": [""]},
        {"times": ["not base64"]},
        {"times": None},
        {"binding": []},
        {"pace": {"waits": [], "hops": 3, "events": 4}},
        {"format_version": "one"},
    ],
)
def test_a_damaged_certificate_is_a_finding(proof, damage):
    model, _, certificate = proof
    (finding,) = findings(model, json.dumps(json.loads(certificate.to_text()) | damage))
    assert (finding.severity, "damaged" in finding.message) == ("error", True)


@pytest.mark.parametrize("text", ["", "[]", "{", pytest.param("[" * 100_000, id="deep")])
def test_text_that_is_no_certificate_is_a_finding(proof, text):
    (finding,) = findings(proof[0], text)
    assert "damaged" in finding.message


def test_a_later_format_is_reported_as_not_checked(proof):
    (finding,) = findings(proof[0], '{"format_version": 2}')
    assert (finding.rule, "has format 2" in finding.message) == ("not-checked", True)


def test_the_stored_form_keeps_every_number(proof):
    text = proof[2].to_text()
    read = Certificate.from_text(text)
    assert read.to_text() == text
    assert all(map(np.array_equal, read.times, proof[2].times))
