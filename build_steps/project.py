"""What to build: a model file, or a FINN project folder with its files under FINN's names."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leeboard.build_steps.config import BuildConfig, make_config
from leeboard.errors import LeeboardError
from leeboard.invariants.finding import Finding

_CONFIG_NAMES = [
    f"{stem}.{suffix}"
    for stem in ("leeboard", "dataflow_build_config")
    for suffix in ("toml", "yaml", "yml", "json")
]


@dataclass(frozen=True)
class Project:
    """`home` is where the user's own steps and passes are imported from, besides the current
    folder. `notes` are findings about the config.
    """

    model: Path
    config: BuildConfig
    home: Path | None = None
    notes: tuple[Finding, ...] = ()


def open_project(target: Path, config_file: Path | None, overrides: Mapping[str, Any]) -> Project:
    if not target.is_dir():
        config, notes = make_config(config_file, overrides)
        return Project(target, config, config_file and config_file.parent, tuple(notes))
    model = target / "model.onnx"
    if not model.is_file():
        raise LeeboardError(
            f"{target} is a folder with no model.onnx in it",
            "name an ONNX file, or a project folder that holds model.onnx",
        )
    found = next((target / name for name in _CONFIG_NAMES if (target / name).is_file()), None)
    config, notes = make_config(config_file or found, overrides)
    if config.verify_input_npy is None:
        usual = {
            "verify_input_npy": "input.npy",
            "verify_expected_output_npy": "expected_output.npy",
        }
        present = {
            key: target / name
            for key, name in usual.items()
            if (target / name).is_file() and getattr(config, key) is None
        }
        config = config.model_copy(update=present)
    return Project(model, config, config_file.parent if config_file else target, tuple(notes))
