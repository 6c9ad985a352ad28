"""A declared code: the name, severity and manual page of one kind of finding."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from leeboard.diagnostics.finding import Finding, Severity
from leeboard.support.discovery import classes_in

if TYPE_CHECKING:
    from leeboard.graph.frozen import FrozenNode

# Where codes are declared. A rule is a code that checks graphs for itself.
_PACKAGES = ("leeboard.diagnostics.codes", "leeboard.invariants.rules")


class Code:
    """A kind of finding. Every finding is raised through one.

    The docstring is the code's page: a line that says what it finds, then why that matters. `bad`
    and `good` are an example that gets the finding, and one that does not.
    """

    name: ClassVar[str]
    severity: ClassVar[Severity] = "error"
    fix: ClassVar[str | None] = None
    bad: ClassVar[Any]
    good: ClassVar[Any]
    # The codes whose finding, on the same tensor or just upstream, makes this one a mere effect.
    follows: ClassVar[tuple[str, ...]] = ()
    # Whether all its findings of one severity are given as one, however far apart they lie.
    grouped: ClassVar[bool] = False
    # Whether it applies only with `execute`. Any error upstream then explains its finding.
    executes: ClassVar[bool] = False
    # What of a tensor it is about: dtype, shape, datatype, layout, name, or all its annotations.
    facets: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def finding(
        cls,
        message: str,
        *,
        node: "FrozenNode | str | None" = None,
        severity: Severity | None = None,
        **fields: Any,
    ) -> Finding:
        """A finding of this code; `fields` are those of `Finding`."""
        fields.setdefault("fix", cls.fix)
        label = node if node is None or isinstance(node, str) else node.label
        return Finding(cls.name, severity or cls.severity, message, node=label, **fields)


@cache
def all_codes() -> Mapping[str, Code]:
    """Every code by its name, in alphabetical order."""
    found = (each for package in _PACKAGES for each in classes_in(package, Code))
    return dict(sorted({code.name: code() for code in found if hasattr(code, "name")}.items()))
