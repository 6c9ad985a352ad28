"""From what a failed simulator printed to the layer at fault."""

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from leeboard.hardware.design import Design, Link
from leeboard.hardware.hls.stitch import all_ports

_OUR_FAULT = re.compile(r"^(\S+:\d+): fault: ([^:]+): (.*)$", re.MULTILINE)
_UBSAN = re.compile(r"runtime error: (.*)")
_ASAN = re.compile(r"ERROR: AddressSanitizer:? ([\w-]+)")
_ACCESS = re.compile(r"^(READ|WRITE) of size (\d+)", re.MULTILINE)
_FIRST_STACK = re.compile(r"(?:^ +#\d+ .*\n?)+", re.MULTILINE)
# Only the end of a path counts: the sources were compiled in a folder that is gone.
_PLACE = re.compile(r"\b((?:include|layers)/\w+\.(?:hpp|inc)|\w+_top\.cpp):(\d+)")
_LAYER = re.compile(r"\bleeboard::(?:\w+_)??run_(\w+)|\blayers/(\w+)\.hpp:")


@dataclass(frozen=True)
class Fault:
    """Why a simulation stopped. `source` is `file:line`; what could not be told is None."""

    layer: str | None
    message: str
    source: str | None


def read_fault(design: Design, folder: Path, status: int, log: str) -> Fault | None:
    """None if the simulator failed for a reason outside the design, such as a full disk."""
    if ours := _OUR_FAULT.search(log):
        place, subject, problem = ours.groups()
        links = {design.name_of(link): link for link in design.links} | all_ports(design)
        if link := links.get(subject):
            return stream_fault(link, problem, _source(folder, place))
        return _in_stack(design, folder, log, f"{subject}: {problem}")
    if undefined := _UBSAN.search(log):
        return _in_stack(design, folder, log, f"undefined behaviour: {undefined[1].strip()}")
    if address := _ASAN.search(log):
        access = _ACCESS.search(log)
        detail = f", in a {access[1].lower()} of {access[2]} bytes" if access else ""
        return _in_stack(design, folder, log, f"invalid memory access: {address[1]}{detail}")
    crashes = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
    if -status in crashes:
        name = signal.Signals(-status).name
        return Fault(None, f"the simulator crashed with {name}; --sanitize finds where", None)
    return None


def stream_fault(link: Link, problem: str, source: str | None = None) -> Fault:
    """A fault on a link is laid on its reader, or on its writer if the host reads it."""
    writer = link.source.layer.name if link.source else None
    reader = link.sink.layer.name if link.sink else None
    route = f"from {writer or 'the host'} to {reader or 'the host'}"
    return Fault(reader or writer, f"{problem} ({route})", source)


def _in_stack(design: Design, folder: Path, log: str, message: str) -> Fault:
    stack = found[0] if (found := _FIRST_STACK.search(log)) else log
    named = (function or file for function, file in _LAYER.findall(stack))
    known = {layer.name for layer in design.layers}
    return Fault(next((n for n in named if n in known), None), message, _source(folder, stack))


def _source(folder: Path, text: str) -> str | None:
    """The first place in `text` that is in the design's own code."""
    places = ((folder / file, line) for file, line in _PLACE.findall(text))
    return next((f"{path}:{line}" for path, line in places if path.is_file()), None)
