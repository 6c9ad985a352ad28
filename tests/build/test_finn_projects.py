"""The configs, step lists and folders of FINN and finn-plus."""

import ast
import json
import shlex
import shutil
from importlib import metadata
from typing import get_args

import pytest

from leeboard import LeeboardError
from leeboard.build_steps.config import FINN_ONLY, BuildConfig, Output, VerifyStep
from leeboard.build_steps.plan import DEFAULT_STEPS, OPTIONAL_STEPS, plan_steps
from leeboard.build_steps.project import open_project
from tests.build.support import DIGITS, leeboard


def finn_plus(module):
    """The top-level definitions of a module of its builder, which cannot be imported here."""
    try:
        path = metadata.distribution("finn-plus").locate_file(f"finn/builder/{module}.py")
    except metadata.PackageNotFoundError:
        pytest.skip("finn-plus is not installed")
    return ast.parse(path.read_text()).body


def definition(name):
    for node in finn_plus("build_dataflow_config"):
        if isinstance(node, ast.ClassDef) and node.name == name:
            return node.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return ast.literal_eval(node.value)
    raise AssertionError(f"finn-plus no longer defines {name}")


def chosen(**settings):
    plan = plan_steps(BuildConfig(**settings), None)
    return tuple(plan.steps[place].name for place in plan.chosen)


def test_every_key_of_finn_plus_is_honoured_or_named():
    fields = definition("DataflowBuildConfig")
    keys = {node.target.id for node in fields if isinstance(node, ast.AnnAssign)}
    assert "model_path" in keys
    assert keys - BuildConfig.model_fields.keys() - FINN_ONLY == set()
    assert BuildConfig.model_fields.keys() & FINN_ONLY == set()


@pytest.mark.parametrize(
    ("enum", "ours"), [("DataflowOutputType", Output), ("VerificationStepType", VerifyStep)]
)
def test_our_words_are_those_of_finn_plus(enum, ours):
    values = {node.value.value for node in definition(enum) if isinstance(node, ast.Assign)}
    assert values == set(get_args(ours))


def test_every_step_of_finn_plus_is_known():
    registered = []
    for node in finn_plus("build_dataflow_steps"):
        if "register_build_dataflow_step" in str(
            list(map(ast.unparse, getattr(node, "decorator_list", ())))
        ):
            registered.append(node.name)
        elif isinstance(node, ast.Expr) and ast.unparse(node).startswith("register_build"):
            registered.append(node.value.args[0].id)
    assert len(registered) > 20
    assert set(chosen(steps=registered)) == {*DEFAULT_STEPS, *OPTIONAL_STEPS}
    default = definition("default_build_dataflow_steps")
    assert chosen(steps=default) == (*DEFAULT_STEPS, *OPTIONAL_STEPS)
    assert chosen(steps=definition("estimate_only_dataflow_steps")) == DEFAULT_STEPS[:10]
    for name in default:
        assert chosen(stop_step=name)[0] == DEFAULT_STEPS[0]


def test_every_step_and_word_of_finn_is_known(corpus):
    finn = json.loads((corpus / "finn" / "build_config_keys.json").read_text())
    words = {key: finn[key] for key in ("verify_steps", "generate_outputs")}
    assert chosen(steps=finn["default_steps"], **words) == (*DEFAULT_STEPS, *OPTIONAL_STEPS)
    assert chosen(steps=finn["estimate_only_steps"]) == DEFAULT_STEPS[:10]


def test_generate_outputs_decides_which_listed_steps_run():
    steps = [*DEFAULT_STEPS, *OPTIONAL_STEPS, "step_synthesize_bitfile"]
    assert chosen(steps=steps) == tuple(steps[:-1])
    assert chosen(steps=steps, generate_outputs="rtlsim_performance") == tuple(steps[:-2])
    assert chosen(steps=steps, generate_outputs=[], stop_step=steps[-2]) == DEFAULT_STEPS
    (note,) = plan_steps(BuildConfig(steps=steps, generate_outputs=[]), None).findings
    assert (note.severity, steps[-2] in note.message) == ("note", True)


def test_compound_and_idle_steps_as_start_and_stop():
    name = "step_generate_hardware"
    assert chosen(start_step=name, stop_step=name) == DEFAULT_STEPS[10:13]
    idle = "step_minimize_bit_width_initial"
    assert (*chosen(stop_step=idle), *chosen(start_step=idle)) == DEFAULT_STEPS
    assert chosen(steps=["finn.builder.passes.step_passes_frontend"]) == DEFAULT_STEPS[:3]
    with pytest.raises(LeeboardError, match="nothing for Leeboard to do"):
        chosen(start_step="step_synthesize_bitfile")
    with pytest.raises(LeeboardError, match="leave `steps` out"):
        chosen(steps=["finn.builder.custom_step_library.resnet.step_resnet_tidy"])


def test_injected_steps_run_in_their_place(tmp_path):
    code = "def {0}(model, cfg):\n    print('in {0}')\n    return model\n"
    (tmp_path / "injected.py").write_text(code.format("first") + code.format("second"))
    (tmp_path / "build.yaml").write_text(f"""
        model_path: {DIGITS}
        output_dir: out
        console_log_level: ERROR
        inject_steps_before: {{step_tidy_up: [injected.first]}}
        inject_steps_after: {{step_tidy_up: [injected.second]}}
        stop_step: second
        """)
    outcome = leeboard("build", tmp_path / "build.yaml", "--format", "json")
    assert outcome.json["steps"] == ["step_qonnx_to_finn", "first", "step_tidy_up", "second"]
    assert "in second" in outcome.err
    assert "no effect here: console_log_level" in outcome.out


def test_model_path_names_the_model_unless_the_command_does(tmp_path):
    model, config = shutil.copy(DIGITS, tmp_path / "net.onnx"), tmp_path / "leeboard.toml"
    config.write_text('model_path = "net.onnx"')
    for arguments in ((tmp_path, None), (config, None), (None, config), (model, config)):
        project = open_project(*arguments, {})
        assert (project.model, project.notes) == (model, ())
    project = open_project(DIGITS, config, {})
    assert (project.model, "model_path" in project.notes[0].message) == (DIGITS, True)


def test_a_folder_whose_model_has_another_name_gets_a_command_that_works(tmp_path):
    shutil.copy(DIGITS, tmp_path / "my net.onnx")
    (tmp_path / "dataflow_build_config.json").write_text('{"stop_step": "step_tidy_up"}')
    fix = leeboard("build", tmp_path, "-o", tmp_path / "out", "--format", "json").json["fix"]
    command = shlex.split(fix.split("`")[1])[1:-1]
    assert "Stopped after step_tidy_up" in leeboard(*command, tmp_path / "out").out


def test_a_build_script_is_explained_and_not_run(tmp_path):
    script = tmp_path / "build.py"
    script.write_text("raise SystemExit(9)")
    for arguments in ((script,), (DIGITS, "--config", script), (tmp_path,)):
        outcome = leeboard("build", *arguments, "-o", tmp_path / "out")
        assert (outcome.status, "cfg.to_json()" in outcome.err) == (2, True)
    shutil.copy(DIGITS, tmp_path / "model.onnx")
    assert "are not read" in open_project(tmp_path, None, {}).notes[0].message
