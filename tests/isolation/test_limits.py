import multiprocessing
import os
import threading
import time

import pytest
from qonnx.core.modelwrapper import ModelWrapper

from leeboard import DriftError, guard
from leeboard.diagnostics.code import all_codes
from leeboard.graph.to_proto import model_proto
from leeboard.isolation import tensor_facts
from leeboard.isolation.failures import death_finding, error_finding, fault_kind
from leeboard.isolation.frames import is_library, is_own, module_of
from leeboard.isolation.time_limits import Deadline
from leeboard.isolation.workers import Pool
from leeboard.passes import PassManager
from leeboard.search import Judge
from leeboard.search.saving import model_from_text
from tests.hooks import flows

RELU = model_from_text("g (float[2] x) => (float[2] s) { s = Relu(x) }")


def test_a_deadline_that_is_being_set_is_never_overdue(monkeypatch):
    monkeypatch.setattr("leeboard.isolation.time_limits._activity", lambda pid: ("R", None))
    deadline = Deadline(100)

    def renew():
        end = time.monotonic() + 1
        while time.monotonic() < end:
            deadline.set(100)

    worker = multiprocessing.get_context("fork").Process(target=renew)
    worker.start()
    while worker.is_alive():
        assert not any(deadline.is_overdue(worker.pid) for _ in range(1000))
    assert worker.exitcode == 0


def fail(model):
    return model.graph.node[9]


def from_the_manager(target):
    with pytest.raises(DriftError) as caught:
        PassManager(RELU).run(target)
    return caught.value.findings[0]


@pytest.mark.parametrize(
    ("kind", "why"),
    [(flows.Liar, "changes nothing"), (flows.Seesaw, "undoing"), (flows.Grower, "rounds")],
)
def test_an_endless_loop_is_told_alike_by_manager_search_and_hook(kind, why):
    with guard(fail_on=None) as guarded:
        ModelWrapper(model_proto(RELU)).transform(kind())
        under_a_hook = from_the_manager(kind())
    told = from_the_manager(kind())
    assert (told.rule, why in told.message) == ("never-settles", True)
    assert told.source == f"{flows.__file__}:{kind.apply.__code__.co_firstlineno}"
    assert told == under_a_hook == guarded.findings[0] == Judge(kind()).judge(RELU).findings[0]


def test_a_crash_is_told_alike_by_manager_and_search():
    built, (searched,) = from_the_manager(fail), Judge(fail).judge(RELU).findings
    assert (built.message, built.source) == (searched.message, searched.source)
    assert built.source == f"{__file__}:{fail.__code__.co_firstlineno + 1}"
    assert "cause" not in built.to_json()


def test_crashes_differ_by_their_exception_and_not_by_their_words():
    def kind(error, name):
        return fault_kind(error_finding(error, name, __name__))

    assert kind(KeyError("a: b"), "a pass") == kind(KeyError("c"), "m:other")
    assert kind(KeyError("a"), "one") != kind(IndexError("a"), "one")


@pytest.mark.parametrize(
    ("error", "rule"), [(KeyboardInterrupt, "pass-crashed"), (KeyError, "not-checked")]
)
def test_an_interrupt_in_a_worker_is_the_pass_s_doing(error, rule):
    def call(watch):
        raise error("KeyboardInterrupt")

    assert death_finding(Pool().call(call), "name").rule == rule


def test_a_crash_in_a_wrapper_of_old_numpy_has_the_passs_line():
    wrapper = compile("1 / 0", "<__array_function__ internals>", "exec")
    with pytest.raises(ZeroDivisionError) as caught:
        exec(wrapper, {})
    assert error_finding(caught.value, "name", __name__).source.startswith(__file__)


def test_a_timeout_holds_outside_the_main_thread():
    caught = []

    def work():
        try:
            ModelWrapper(model_proto(RELU)).transform(flows.Spinner())
        except DriftError as error:
            caught.extend(error.findings)

    with guard(timeout=0.2):
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        thread.join(60)
    assert [(f.rule, f.source.rpartition(":")[0]) for f in caught] == [
        ("never-settles", flows.__file__)
    ]


@pytest.mark.parametrize(
    ("module", "home", "own"),
    [
        ("tests.hooks.flows", "elsewhere", True),
        ("onnx.helper", __name__, False),
        ("os", __name__, False),
        ("leeboard.passes.rewriter", "leeboard.passes.tidy.fold_constants", False),
        ("leeboard.passes.tidy.other", "leeboard.passes.tidy.fold_constants", True),
        ("qonnx.transformation.general", __name__, False),
        ("qonnx.transformation.general", "qonnx.transformation.remove", True),
        ("qonnx.core.modelwrapper", "qonnx.transformation.remove", False),
        ("qonnx.util.cleanup", "qonnx.util.cleanup", True),
    ],
)
def test_whose_code_a_module_is(module, home, own):
    assert is_own(module, home) == own


def test_a_file_tells_its_module():
    assert module_of(tensor_facts.__file__) == tensor_facts.__name__
    assert is_library(module_of(os.__file__)) and not is_library("leeboard_passes")


def test_the_tracer_names_only_rules_that_exist():
    assert set(" ".join(tensor_facts._SUBJECTS).split()) <= all_codes().keys()
