"""What one of our passes tells the checker about its edits."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Provenance:
    """A pass's record of its edits.

    `matches` takes the name of a tensor before the pass to the name of the tensor that holds the
    same values after it; a tensor that is absent was removed. `sources` gives the `file:line` that
    created or last declared a tensor, or edited a node, by its name after the pass.
    """

    matches: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
