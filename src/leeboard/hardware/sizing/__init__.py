"""FIFO depths with a proof: the design as a timed marked graph, its simulator and its sizer."""

import itertools
from collections.abc import Iterable, Iterator

from leeboard.support.errors import LeeboardError

# Where a model's metadata holds its certificate.
CERTIFICATE_KEY = "leeboard_fifo_certificate"
MAX_DEPTH = 2**26


def fifo_names(taken: Iterable[str]) -> Iterator[str]:
    """A name for the FIFO of each link in turn, whether or not the link gets one."""
    lowered = {name.lower() for name in taken}
    names = (f"StreamingFIFO_rtl_{number}" for number in itertools.count())
    return (name for name in names if name.lower() not in lowered)


def check_depth(name: str, depth: object) -> None:
    if type(depth) is not int or not 0 <= depth <= MAX_DEPTH:
        raise LeeboardError(
            f"{name} cannot have a FIFO of depth {depth!r}",
            f"give a whole number from 0, which is a wire, to {MAX_DEPTH}",
        )
