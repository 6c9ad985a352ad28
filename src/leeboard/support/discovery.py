"""Finding what a folder defines, so that a new rule, op, layer or pass needs no list."""

import inspect
import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any


def modules_in(package: str) -> list[ModuleType]:
    entries = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    return [import_module(entry.name) for entry in entries]


def classes_in(package: str, base: type) -> list[Any]:
    """The subclasses of `base` that the package's modules define."""
    return [
        found
        for module in modules_in(package)
        for found in filter(inspect.isclass, vars(module).values())
        if found.__module__ == module.__name__ and issubclass(found, base)
    ]
