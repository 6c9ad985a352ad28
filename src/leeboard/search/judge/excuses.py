"""Every reason for which the search does not hold a finding against a pass.

Each rests on a guess about what the pass's author meant, so `EXCUSES` is the one place to see them.
"""

import dis
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from leeboard.diagnostics.codes.passes import PassCrashed
from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.isolation.frames import frames_of, own_line
from leeboard.isolation.loops import NeverSettlesError
from leeboard.ops.base import InvalidNodeError
from leeboard.passes.foreign import AnyPass, ForeignPass, home_module
from leeboard.search.steer.hints import Hints
from leeboard.support.errors import LeeboardError

# "wrapped" passes run in qonnx's `ModelWrapper` and are not qonnx's. The last two are foreign
# passes whose code has no word for opsets, or none for custom ops.
Passes = Literal["none", "all", "foreign", "wrapped", "opset-unaware", "standard-only"]


class Excuse(NamedTuple):
    """A reason, and the passes that have it: for any fault, and for a crash, which is loud."""

    reason: str
    faults: Passes
    crashes: Passes = "none"


EXCUSES = {
    # Preconditions, by the trait of a graph that breaks them: an honest pass may assume what its
    # flow has seen to beforehand. A fault that is gone without the trait is a note.
    "undeclared-shapes": Excuse("every shape is declared", "foreign", "all"),
    "unnamed-nodes": Excuse("every node has a name", "foreign"),
    "initializer-inputs": Excuse("no initializer is listed as an input", "foreign"),
    "other-opsets": Excuse(
        "the opset is 13 to 17, and Constant nodes hold tensors", "opset-unaware"
    ),
    "constant-nodes": Excuse("constants are initializers", "none", "foreign"),
    "dynamic-dims": Excuse("every dim is static, as qonnx needs", "wrapped"),
    "unmatched-widths": Excuse("both ends of each stream have the same width", "all"),
    # The others are each decided by a method of `Excuses`.
    "custom-ops": Excuse("every op is a standard one", "none", "standard-only"),
    "refusal": Excuse("it raised on purpose, and said why", "none", "all"),
    "spare-tensor": Excuse("no other tensor has lost the annotations", "foreign"),
    "doubtful-match": Excuse("it is gone once tensors are matched by name", "all"),
    "clean-up": Excuse("qonnx's ModelWrapper does this, around the pass and not in it", "wrapped"),
}
_EXPLAINS = re.compile(r"(?i)support|cannot|can't|\bonly\b|\bmust\b|expect|requir|\bneeds?\b")
_CUSTOM_OP_WORDS = r"(?i)quant|qonnx|finn|fpga|domain|threshold|stream"


class Excuses:
    """The names of the excuses that one pass has, for any fault and for a crash."""

    def __init__(self, subject: AnyPass, hints: Hints) -> None:
        self._home = home_module(subject)
        foreign = isinstance(subject, ForeignPass)
        is_among: dict[Passes, bool] = {
            "none": False,
            "all": True,
            "foreign": foreign,
            "wrapped": getattr(subject, "form", "") == "wrapper"
            and not self._home.startswith("qonnx."),
            "opset-unaware": foreign and not hints.mentions("opset"),
            "standard-only": foreign and not hints.mentions(_CUSTOM_OP_WORDS),
        }
        self.for_faults = frozenset(name for name, e in EXCUSES.items() if is_among[e.faults])
        self.for_crashes = self.for_faults | {n for n, e in EXCUSES.items() if is_among[e.crashes]}

    def unmet(self, finding: Finding, traits: frozenset[str]) -> frozenset[str]:
        """The traits of a graph that might excuse a finding."""
        return traits & (self.for_crashes if finding.rule == PassCrashed.name else self.for_faults)

    def trips_on_custom_op(self, finding: Finding, model: FrozenModel) -> bool:
        """Whether a library that the pass calls, such as onnx's checker, refused a custom op."""
        custom = [name for n in model.graph.nodes if n.domain for name in (n.op_type, n.domain)]
        is_named = any(name in finding.message for name in custom)
        return is_named and bool(self.unmet(finding, frozenset({"custom-ops"})))

    def is_refusal(self, error: BaseException) -> bool:
        """Whether an error was raised on purpose, by the pass's own code, and says why."""
        if "refusal" not in self.for_crashes or isinstance(
            error, InvalidNodeError | NeverSettlesError
        ):
            return False
        if isinstance(error, NotImplementedError | LeeboardError):
            return True
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        raised = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        # pytest gives a bare assertion its own text as a message.
        says_why = bool(str(error)) and not str(error).startswith("assert ")
        is_own = own_line(frames_of(error)[:1], self._home)
        if not (raised and says_why and is_own and isinstance(error, Exception)):
            return False
        kind = type(error)
        if kind in (Exception, ValueError, AssertionError) or kind.__module__ != "builtins":
            return True
        return kind in (RuntimeError, TypeError) and bool(_EXPLAINS.search(str(error)))

    def may_be_mismatched(
        self, findings: Sequence[Finding], before: FrozenGraph, after: FrozenGraph
    ) -> bool:
        """Whether each fault rests on matching a tensor with another, though its node is there.

        Structure can mislead: after `x * 1` has become a copy, or where two branches look alike.
        """

        def has_stayed(name: str) -> bool:
            old, new = before.producers.get(name), after.producers.get(name)
            return old is not None and new is not None and old.name == new.name

        faults = at_least(findings, "warning") if "doubtful-match" in self.for_faults else []
        return bool(faults) and all(
            f.was and f.tensor != f.was and has_stayed(f.tensor or "") for f in faults
        )

    def softened(self, finding: Finding, before: FrozenGraph, after: FrozenGraph) -> Finding:
        """The finding; as a note, if a new tensor lacks annotations that no other has lost."""
        name, was = finding.tensor or "", finding.was or ""
        applies = finding.rule == "annotation-lost" and "spare-tensor" in self.for_faults
        if not applies or name in before.constants:
            return finding
        is_spare = name in after.constants or _is_spare(name, was, before, after)
        return replace(finding, severity="note") if is_spare else finding


def excused(finding: Finding, unmet: frozenset[str]) -> Finding:
    """The finding as a note that names the preconditions that its graph breaks."""
    assumptions = ", or that ".join(EXCUSES[trait].reason for trait in sorted(unmet))
    return replace(finding, severity="note", why=f"the pass assumes that {assumptions}", fix=None)


def _is_spare(name: str, was: str, before: FrozenGraph, after: FrozenGraph) -> bool:
    """Whether it is only copied into `was`, or repeats it and took none of its readers."""
    is_kept = was in after.producers and after.annotations.get(was) == before.annotations.get(was)
    if not is_kept or name in dict(after.outputs):
        return False
    readers = [(node.op_type, node.outputs) for node in after.consumers.get(name, ())]
    if readers == [("Identity", (was,))]:
        return True
    own = after.producers.get(name)
    repeats = name != was and own is not None and own.op_type == after.producers[was].op_type
    return repeats and len(after.consumers.get(was, ())) >= len(before.consumers.get(was, ()))
