"""Reading files with care, and writing them so that no crash or full disk leaves half of one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from leeboard.support.errors import LeeboardError

PARTIAL_SUFFIX = ".leeboard-partial"
KEPT = "kept"


def read_file(path: Path, what: str, most_bytes: int) -> bytes:
    """`what` names the file's role in messages: "folding file"."""
    try:
        if path.is_char_device() or path.is_block_device():
            raise LeeboardError(f"the {what} {path} is a device, not a file", "check the path")
        if (size := path.stat().st_size) > most_bytes:
            raise LeeboardError(
                f"the {what} {path} has {size:,} bytes, and none has more than {most_bytes:,}",
                "check that it is the right file",
            )
        return path.read_bytes()
    except OSError as error:
        raise LeeboardError(
            f"cannot read the {what} {path}: {error.strerror}", "check the path"
        ) from error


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


def same_file(first: Path, second: Path) -> bool:
    """Whether both exist and are one file, through whatever links."""
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)


def unused_path(folder: Path, stem: str = "", suffix: str = "") -> Path:
    """The first path in `folder`, with a number from 1 between stem and suffix, that is free."""
    paths = (folder / f"{stem}{number}{suffix}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def move_file(source: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
    except OSError as error:
        raise LeeboardError(
            f"cannot move {source} to {target}: {error.strerror or error}",
            "check the folder's rights and its free space",
        ) from error


def cache_dir() -> Path:
    """Where compiled simulators are kept between runs. It is safe to delete."""
    if chosen := os.environ.get("LEEBOARD_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leeboard"
