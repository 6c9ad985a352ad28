"""`leeboard.build`."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from leeboard.api.built import BuiltNetwork, named_arrays
from leeboard.artifacts.folder import REPORT
from leeboard.build_steps.project import Project, open_project
from leeboard.build_steps.runner import Observer, run_build
from leeboard.diagnostics.finding import DriftError, at_least
from leeboard.graph.bridges import as_proto
from leeboard.graph.io import save_proto
from leeboard.graph.samples import save_arrays
from leeboard.report import render_build
from leeboard.support.errors import LeeboardError


def build(
    model: object,
    output_dir: str | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> BuiltNetwork:
    """Compile a quantised model into an accelerator in `output_dir`.

    `model` is a path, as `leeboard build` takes, or a model in any form that `leeboard.check`
    takes. `settings` are the keys of a config, and win over the file `config`; samples may be
    arrays. Bad input raises `LeeboardError`, and a finding as grave as `fail_on` `DriftError`.
    """
    with TemporaryDirectory() as scratch:
        path = Path(model) if isinstance(model, str | os.PathLike) else Path(scratch, "model.onnx")
        if not isinstance(model, str | os.PathLike):
            save_proto(as_proto(model), path)
        for key in ("verify_input_npy", "verify_expected_output_npy"):
            if isinstance(given := settings.get(key), np.ndarray | Mapping):
                settings[key] = Path(scratch, f"{key}.npz")
                save_arrays(settings[key], named_arrays(given))
        project = open_project(
            path, Path(config) if config else None, settings | {"output_dir": output_dir}
        )
        built = build_project(project, Observer())
    if grave := at_least(built.findings, project.config.fail_on):
        raise DriftError(grave)
    return built


def build_project(project: Project, observer: Observer) -> BuiltNetwork:
    """Build, and write the HTML report. A failed build is returned too."""
    if (root := project.config.output_dir) is None:
        raise LeeboardError("no output folder is named", "say where to build, with -o OUT")
    result = run_build(project, root, observer, lambda out: out.write(REPORT, render_build(root)))
    return BuiltNetwork(root, result.manifest, result.findings, result.verification)
