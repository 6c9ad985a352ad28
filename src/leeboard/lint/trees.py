"""Making a worker import one version of a project: the working tree, or an exported commit."""

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from leeboard.isolation.frames import is_installed
from leeboard.isolation.workers import Call, Watch

T = TypeVar("T")
A = TypeVar("A")

_LINT_INIT = Path(__file__).with_name("__init__.py")


@dataclass(frozen=True)
class Tree:
    """One version of a project: the working tree at `root`, and its `folders` to import from.

    With `exported`, the commit in that folder stands in for it.
    """

    root: Path
    folders: tuple[Path, ...]
    exported: Path | None = None

    def call(self, function: Callable[[A, Watch], T], argument: A) -> Call[T]:
        """A call for a worker. The tree may hold Leeboard itself, so both go by name."""
        parcel = pickle.dumps((function, argument))

        def inside(watch: Watch) -> T:
            self._enter()
            found, given = pickle.loads(parcel)
            result: T = found(given, watch)
            return result

        return inside

    def counterpart(self, path: Path) -> Path:
        """What stands for a path of the working tree; any other path stands for itself."""
        if self.exported is None or is_installed(path):
            return path
        # By the path as written first: a link in it may have led elsewhere at that commit.
        for spelling in (path.absolute(), path.resolve()):
            if spelling.is_relative_to(self.root):
                moved = self.exported / spelling.relative_to(self.root)
                return path if moved.resolve() == path.resolve() else moved
        return path

    def _enter(self) -> None:
        folders = [self.counterpart(folder) for folder in self.folders]
        rest = [self.counterpart(Path(entry)) for entry in sys.path if entry]
        sys.path[:] = dict.fromkeys(map(str, (*folders, *rest)))
        folders[0].mkdir(parents=True, exist_ok=True)
        os.chdir(folders[0])
        importlib.invalidate_caches()
        sys.meta_path.insert(0, _Finder(self))
        self._forget_other_versions([str(folder) for folder in folders])

    def _forget_other_versions(self, folders: list[str]) -> None:
        """The parent has loaded Leeboard and qonnx, and either may be the project under test."""
        files = {name: getattr(module, "__file__", None) for name, module in [*sys.modules.items()]}
        compiled = tuple(EXTENSION_SUFFIXES)
        fixed = {name.partition(".")[0] for name, f in files.items() if str(f).endswith(compiled)}
        fixed |= {*sys.stdlib_module_names, "__main__"}
        stale = {
            name
            for name, file in files.items()
            if file and "." not in name and name not in fixed
            if self._has_another(name, Path(file), folders)
        }
        for name in files if stale else ():
            if name.partition(".")[0] in (*stale, "leeboard"):
                del sys.modules[name]
        # A whole library is too much to compile in each worker, and an export is ours to write in.
        sys.dont_write_bytecode = not (stale and self.exported)

    def _has_another(self, name: str, loaded: Path, folders: list[str]) -> bool:
        spec = PathFinder.find_spec(name, folders)
        own = Path(spec.origin) if spec and spec.origin else self.counterpart(loaded)
        return own != loaded and own.resolve() != loaded.resolve()


class _Finder:
    """An editable install may find modules by a hook of its own, whatever `sys.path` says."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # The parent reads what this package writes, so it is never taken from the tree.
        if name == __package__:
            return spec_from_file_location(name, _LINT_INIT)
        if self._tree.exported is None:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec
        moved = self._tree.counterpart(Path(spec.origin))
        if moved == Path(spec.origin) or name.startswith(f"{__package__}."):
            return spec
        if not moved.is_file():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec_from_file_location(name, moved)
