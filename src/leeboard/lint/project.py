"""What the current folder says about the passes to check, and where they are imported from."""

from dataclasses import dataclass
from pathlib import Path

from leeboard.graph.io import load_proto
from leeboard.lint.trees import Tree
from leeboard.support.documents import read_document
from leeboard.support.errors import LeeboardError, suggest

_HOW = 'name a PASS, or list them in pyproject.toml: [tool.leeboard] passes = ["module:name"]'


@dataclass(frozen=True)
class Project:
    """The current folder, the top of its repository, and the nearest pyproject.toml."""

    here: Path
    root: Path
    file: Path | None

    @classmethod
    def around(cls, here: Path) -> "Project":
        here = here.resolve()
        upwards = [here, *here.parents]
        root = next((folder for folder in upwards if (folder / ".git").exists()), None)
        inside = upwards[: upwards.index(root) + 1] if root else upwards
        files = (folder / "pyproject.toml" for folder in inside)
        file = next((file for file in files if file.is_file()), None)
        return cls(here, root or (file.parent if file else here), file)

    def tree(self, exported: Path | None = None) -> Tree:
        home = self.file.parent if self.file else self.root
        folders = dict.fromkeys((self.here, home, home / "src"))
        return Tree(self.root, tuple(folders), exported)

    def listed_passes(self) -> list[str]:
        if self.file is None or not self.file.stat().st_size:
            raise LeeboardError("no pass is named, and no pyproject.toml lists any", _HOW)
        document = read_document(self.file, "project file")
        tools = document.data.get("tool")
        settings = tools.get("leeboard") if isinstance(tools, dict) else None
        if not isinstance(settings, dict):
            raise LeeboardError(f"no pass is named, and {self.file} has no [tool.leeboard]", _HOW)
        for key in settings.keys() - {"passes", "ignore", "baseline"}:
            if "passes" not in settings:
                where = document.where("leeboard", key)
                raise LeeboardError(f"{where}: unknown key {key!r}", suggest(key, ["passes"]))
        listed, where = settings.get("passes", []), document.where("leeboard", "passes")
        entries = listed if isinstance(listed, list) else [listed]
        if not all(isinstance(entry, str) and entry.strip() for entry in entries):
            raise LeeboardError(f"{where}: passes is not a list of names", _HOW)
        if not entries:
            raise LeeboardError(f"{where}: no pass is listed", _HOW)
        return [entry.strip() for entry in entries]


def model_files(places: tuple[Path, ...]) -> tuple[Path, ...]:
    """The files, and the .onnx files under the folders, each checked to be a model."""
    files: list[Path] = []
    for place in places:
        if not place.is_dir():
            found = [place]
        elif not (found := sorted(filter(_is_model_file, place.rglob("*")))):
            raise LeeboardError(f"{place} holds no .onnx file", "name a folder of models")
        files += found
    for file in files:
        load_proto(file, external_data=False)
    return tuple(dict.fromkeys(file.absolute() for file in files))


def _is_model_file(path: Path) -> bool:
    return path.suffix.lower() == ".onnx" and path.is_file() and not path.name.startswith(".")
