import functools
import pickle
import sys
from types import SimpleNamespace

import pytest
from qonnx.transformation.general import GiveReadableTensorNames

from leeboard import DriftError, LeeboardError, checked_steps
from leeboard.hooks import step_run
from tests.hooks import flows
from tests.hooks.flows import blamed_line, build, classifier, errors, step_buffer, step_clean


@pytest.fixture
def finn(monkeypatch):
    """The two tables of FINN's builder that names are looked up in."""
    lookup = {"step_clean": step_clean, "step_buffer": step_buffer}
    tables = SimpleNamespace(
        build_dataflow_step_lookup=lookup, default_build_dataflow_steps=list(lookup)
    )
    for module in ("build_dataflow_steps", "build_dataflow_config"):
        monkeypatch.setitem(sys.modules, f"finn.builder.{module}", tables)


@pytest.mark.parametrize("bytes_held", [1 << 20, 0])
def test_a_finding_names_step_pass_and_line(tmp_path, capsys, monkeypatch, bytes_held):
    monkeypatch.setattr(step_run, "_MOST_BYTES", bytes_held)
    steps = checked_steps([step_clean, step_buffer])
    with pytest.raises(DriftError) as caught:
        build(classifier(), steps, SimpleNamespace(output_dir=str(tmp_path)))
    (finding,) = caught.value.findings
    assert (finding.step, finding.pass_name) == ("step_buffer", "Buffer")
    assert finding.source == blamed_line("buffer")
    assert finding.reproducer == str(tmp_path / "reproducer" / "1")
    assert "error[dtype-drift]" in capsys.readouterr().err


def test_reporting_only_tells_a_flaw_once():
    steps = checked_steps([step_buffer, step_clean, step_clean], fail_on=None)
    model = build(classifier(), steps)
    assert model.graph.node[-1].op_type == "Identity"
    assert [f.step for f in steps.findings] == ["step_buffer"]


def test_what_the_step_mends_itself_is_no_fault():
    def step_mended(model, cfg):
        model = model.transform(flows.Reshape()).transform(flows.Reshape((1, 4)))
        return model.transform(GiveReadableTensorNames())

    steps = checked_steps([step_mended], fail_on="note")
    build(classifier(), steps)
    assert steps.findings == []


def test_one_transformations_contract_does_not_excuse_another():
    def step_both(model, cfg):
        return model.transform(flows.RenameOutput()).transform(GiveReadableTensorNames())

    steps = checked_steps([step_both])
    build(classifier(), steps)
    assert [(f.rule, f.pass_name) for f in steps.findings] == [("io-renamed", "RenameOutput")]


def test_a_standard_step_has_its_own_contract():
    def step_tidy_up(model, cfg):
        return model.transform(flows.RenameOutput())

    def step_hw_codegen(model, cfg):
        return model.transform(flows.RenameOutput())

    steps = checked_steps([step_tidy_up, step_hw_codegen])
    for step in steps:
        step(classifier(), None)
    assert [f.step for f in steps.findings] == ["step_hw_codegen"]


def test_an_edit_by_the_step_itself_has_its_line():
    def step_edit(model, cfg):
        model = model.transform(flows.Describe())
        model.set_tensor_shape("r", [2, 2])  # blame: edit
        return model

    with pytest.raises(DriftError) as caught:
        build(classifier(), checked_steps([step_edit]))
    (finding,) = errors(caught.value.findings)
    assert (finding.step, finding.pass_name) == ("step_edit", None)
    assert finding.source == blamed_line("edit", __file__)


def test_drift_before_a_crash_is_told_and_the_crash_goes_on():
    def step_simulate(model, cfg):
        model.transform(flows.Buffer())
        raise RuntimeError("the simulator failed")

    steps = checked_steps([step_simulate])
    with pytest.raises(RuntimeError, match="simulator"):
        build(classifier(), steps)
    assert [f.pass_name for f in steps.findings] == ["Buffer"]


def test_names_are_kept(finn):
    given = ["step_clean", functools.partial(step_buffer), "tests.hooks.flows.step_clean"]
    steps = checked_steps(checked_steps(given))
    assert [step.__name__ for step in steps] == ["step_clean", "step_buffer", "step_clean"]
    assert steps.index("step_buffer") == 1


def test_none_stands_for_the_default_steps(finn):
    assert checked_steps(None) == ["step_clean", "step_buffer"]


def test_steps_survive_pickling():
    (step,) = pickle.loads(pickle.dumps(list(checked_steps([step_buffer]))))
    with pytest.raises(DriftError):
        step(classifier(), None)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["step_claen"], "did you mean 'step_clean'"),
        (["no.such_step"], "cannot import"),
        ([3], "not a step"),
        ("step_clean", "a list"),
    ],
)
def test_bad_steps_are_refused(finn, steps, message):
    with pytest.raises(LeeboardError, match=message):
        checked_steps(steps)
