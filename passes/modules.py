"""From a Python file to the name under which it is imported."""

import sys
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from leeboard.support.errors import LeeboardError


def module_in(file: Path) -> str:
    """The file's module, with its packages. Their folder goes on `sys.path`, as a script's does."""
    file = file.absolute().resolve()
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), file.parents))
    root = packages[-1].parent if packages else file.parent
    # A namespace package has no `__init__.py`, and is told by the search path alone.
    searched = {Path(entry).resolve() for entry in sys.path}
    starts = [folder for folder in (root, *root.parents) if folder in searched]
    if root not in searched:
        sys.path.append(str(root))
    for start in (*starts, root):
        parts = file.relative_to(start).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if not any("." in part for part in parts) and _leads_into(parts[0], start):
            return name
    raise LeeboardError(
        f"{file} cannot be imported: its name has a dot, or is that of another module",
        "rename the file",
    )


def _leads_into(name: str, folder: Path) -> bool:
    spec = find_spec(name)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(Path(place).resolve().parent == folder for place in places if place)
