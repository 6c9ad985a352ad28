"""Writing files so that a crash, a kill or a full disk never leaves half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from leeboard.errors import LeeboardError

PARTIAL_SUFFIX = ".leeboard-partial"


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path`, whole, when the block ends without an error."""
    partial = path.parent / f".{path.name[:100]}.{os.getpid()}{PARTIAL_SUFFIX}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise LeeboardError(
            f"cannot write {path}: {error.strerror or error}",
            "choose a place that is writable and has free space",
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_file(path: Path, content: str | bytes) -> None:
    with atomic_file(path) as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def write_json(path: Path, document: object) -> None:
    write_file(path, json.dumps(document, indent=2) + "\n")


def cache_dir() -> Path:
    """Where compiled simulators are kept between runs. It is safe to delete."""
    if chosen := os.environ.get("LEEBOARD_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leeboard"
