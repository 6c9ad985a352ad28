"""What to build: a model file, a config that names one, or a FINN project folder."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leeboard.artifacts.manifest import MANIFEST
from leeboard.build_steps.config import USUAL_SAMPLES, BuildConfig, make_config, script_error
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.finding import Finding
from leeboard.support.errors import LeeboardError
from leeboard.support.files import same_file

_CONFIG_SUFFIXES = (".toml", ".yaml", ".yml", ".json")
_CONFIG_NAMES = [
    stem + suffix for stem in ("leeboard", "dataflow_build_config") for suffix in _CONFIG_SUFFIXES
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
    config_file: Path | None = None


def open_project(
    target: Path | None, config_file: Path | None, overrides: Mapping[str, Any]
) -> Project:
    """A model named as `target` wins over the config's `model_path`, as in finn-plus."""
    model, folder = target, None
    if target and target.is_dir():
        model, folder = None, target
        found = (target / name for name in _CONFIG_NAMES if (target / name).is_file())
        config_file = config_file or next(found, None)
    elif target and target.suffix == ".py":
        raise script_error(target)
    elif target and target.suffix.lower() in _CONFIG_SUFFIXES and config_file is None:
        model, config_file = None, target
    config, notes = make_config(config_file, overrides)
    if model and config.model_path and not same_file(model, config.model_path):
        message = f"model_path has no effect, since {model} is named on the command line"
        notes.append(NotProduced.finding(message, severity="note", source=str(config_file)))
    model = model or config.model_path or _model_in(folder, config_file)
    if folder and not config_file and (folder / "build.py").is_file():
        unread = script_error(folder / "build.py")
        message = f"the settings in {folder / 'build.py'} are not read"
        notes.append(NotProduced.finding(message, severity="note", fix=unread.remedy))
    if folder and config.verify_input_npy is None:
        present = {
            key: folder / name
            for key, name in USUAL_SAMPLES.items()
            if (folder / name).is_file() and getattr(config, key) is None
        }
        config = config.model_copy(update=present)
    home = config_file.parent if config_file else folder
    return Project(model, config, home, tuple(notes), config_file)


def _model_in(folder: Path | None, config_file: Path | None) -> Path:
    """A project folder's model; or an error with the command that builds what is there."""
    if folder is None:
        cause = f"{config_file} has no model_path" if config_file else "no model is named"
        raise LeeboardError(cause, "name the model: leeboard build MODEL.onnx [--config FILE]")
    if (folder / "model.onnx").is_file():
        return folder / "model.onnx"
    cause = f"{folder} is a folder with no model.onnx in it"
    models = sorted(folder.glob("*.onnx")) or sorted(folder.glob("*/*.onnx"))
    if not models or (folder / MANIFEST).is_file():
        remedy = "name an ONNX file, or a project folder that holds model.onnx"
    else:
        cause += f"; it has {', '.join(str(each.relative_to(folder)) for each in models[:5])}"
        flags = {"--config": config_file, "--inputs": folder / USUAL_SAMPLES["verify_input_npy"]}
        words = [w for flag, p in flags.items() if p and p.is_file() for w in (flag, str(p))]
        command = shlex.join(["leeboard", "build", str(models[0]), *words, "-o", "OUT"])
        remedy = f"name the model, as in `{command}`, or set model_path in the config"
    if not config_file and (folder / "build.py").is_file():
        remedy += f". For the settings in build.py: {script_error(folder / 'build.py').remedy}"
    raise LeeboardError(cause, remedy)
