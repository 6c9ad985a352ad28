"""Every reason for which the search does not hold a finding against a pass as an error.

Each rests on a guess about what the pass's author meant, so `EXCUSES` is the one place to see them.
docs/lint.md has the same table, and a strict search has none of it.
"""

import ast
import dis
import functools
import linecache
from collections.abc import Collection
from dataclasses import replace
from typing import Literal, NamedTuple

from leeboard.diagnostics.finding import SEVERITIES, Finding, Severity
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.isolation.failures import PassFinding, as_pass_finding
from leeboard.isolation.frames import frames_of, own_line
from leeboard.isolation.loops import NeverSettlesError
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.catalogue import kind
from leeboard.passes.foreign import AnyPass, ForeignPass, home_module
from leeboard.search.judge.unusual import stages_of, unusual_traits
from leeboard.support.errors import LeeboardError

# "foreign" passes are all but Leeboard's. Of those, "flow" passes take a qonnx `ModelWrapper`, and
# "plain" ones do not. "wrapped" ones are flow passes outside qonnx, and "finn" ones are in `finn`.
Passes = Literal["none", "all", "foreign", "plain", "flow", "wrapped", "finn"]


class Excuse(NamedTuple):
    """What a pass may assume, how grave a fault is that needs otherwise, and the passes that may:
    for any fault, and for a crash, which is loud.
    """

    reason: str
    severity: Severity
    faults: Passes
    crashes: Passes = "none"


# What a flow has seen to beforehand, by the trait of a recipe that breaks it.
_PRECONDITIONS = {
    "undeclared-shapes": Excuse("every shape is declared", "note", "foreign", "all"),
    "unnamed-nodes": Excuse("every node has a name", "note", "foreign"),
    "initializer-inputs": Excuse("no initializer is listed as an input", "note", "foreign"),
    "other-opsets": Excuse(
        "the opset is a usual one, and Constants hold tensors", "note", "foreign"
    ),
    "constant-nodes": Excuse("constants are initializers", "note", "none", "foreign"),
    "dynamic-dims": Excuse("every dim is static, as qonnx needs", "note", "wrapped"),
    "unmatched-widths": Excuse("both ends of each stream have the same width", "note", "all"),
}
# What no such flow produces, by the names of `unusual_traits`.
_UNUSUAL = {
    "float16": Excuse("no tensor is float16", "warning", "flow"),
    "float64": Excuse("no tensor is float64", "warning", "flow"),
    "integer-data": Excuse("integer tensors are labels, indices or shapes", "warning", "flow"),
    "rank-0": Excuse("no activation is a scalar", "warning", "flow"),
    "omitted-defaults": Excuse("attributes are written out, as by PyTorch", "warning", "flow"),
    "subgraphs": Excuse("no node has a subgraph", "warning", "flow"),
    "other-ranks": Excuse("activations have two to four axes", "warning", "finn"),
    "batches": Excuse("the batch size is 1", "warning", "finn"),
    "shared-constants": Excuse("each constant has one reader", "warning", "finn"),
    "unfolded-constants": Excuse("only weights are computed from constants", "warning", "finn"),
    "odd-operands": Excuse(
        "constants come last and widen nothing, weights are plain, and a Concat joins features",
        "warning",
        "finn",
    ),
    "repeated-inputs": Excuse("no node reads one activation twice", "warning", "finn"),
    "automatic-padding": Excuse("padding is written out", "warning", "finn"),
    "dead-nodes": Excuse("every node is needed", "warning", "finn"),
    "old-domains": Excuse("no op is in onnx.brevitas", "warning", "finn"),
    "missing-layouts": Excuse("images have layouts, on which their nodes agree", "warning", "finn"),
}
# These are each decided by a method of `Excuses`.
_OTHERS = {
    "another-stage": Excuse(
        "its graphs have only the kinds of node that it was seen to work among", "warning", "flow"
    ),
    "repeated-node-names": Excuse("a later pass names the nodes again", "warning", "flow"),
    "custom-ops": Excuse("the libraries that it calls know every op", "note", "none", "plain"),
    "refusal": Excuse("it may raise on purpose, if it says why", "note", "none", "all"),
    "spare-tensor": Excuse("a spare tensor needs no annotations", "note", "foreign"),
    "unsized-fifos": Excuse("depths that it did not choose are deep enough", "note", "all"),
    "inherited-rewrite": Excuse("another package's rewrites are right", "warning", "flow"),
    "inherited-upkeep": Excuse("qonnx's inference and clean-up are right", "note", "wrapped"),
}
EXCUSES = _PRECONDITIONS | _UNUSUAL | _OTHERS
# The errors that Python has for a bad argument, and that a pass refuses a graph with.
_REFUSING = (Exception, ValueError, AssertionError)


class Excuses:
    """The names of the excuses that one pass has, for any fault and for a crash."""

    def __init__(self, subject: AnyPass, *, strict: bool = False) -> None:
        self._home = home_module(subject)
        self.package = self._home.partition(".")[0]
        self.is_flow = getattr(subject, "form", "") == "wrapper"
        foreign = isinstance(subject, ForeignPass)
        is_among: dict[Passes, bool] = {
            "none": False,
            "all": True,
            "foreign": foreign,
            "plain": foreign and not self.is_flow,
            "flow": self.is_flow,
            "wrapped": self.is_flow and self.package != "qonnx",
            "finn": self.is_flow and self.package == "finn",
        }
        table = {} if strict else EXCUSES
        self.for_faults = frozenset(name for name, e in table.items() if is_among[e.faults])
        self.for_crashes = self.for_faults | {n for n, e in table.items() if is_among[e.crashes]}
        # A strict search tries the same graphs, and names the same needs.
        self.unusual = frozenset(name for name, e in _UNUSUAL.items() if is_among[e.faults])

    def at_risk(self, traits: frozenset[str], *, is_crash: bool) -> frozenset[str]:
        """The preconditions that a recipe may break, and that might excuse a fault or a crash."""
        mine = self.for_crashes if is_crash else self.for_faults
        return traits & mine.intersection(_PRECONDITIONS)

    def unusual_in(self, model: FrozenModel) -> frozenset[str]:
        return unusual_traits(model) & self.unusual if self.unusual else frozenset()

    def needs(
        self, model: FrozenModel, familiar: Collection[str], stages: Collection[str]
    ) -> frozenset[str]:
        """What is unusual in a graph, for a pass that meets the `familiar` traits in its project,
        and works among these `stages` of node, if any are known.
        """
        needs = self.unusual_in(model).difference(familiar)
        is_elsewhere = self.is_flow and stages and stages_of(model).difference(stages)
        return needs | {"another-stage"} if is_elsewhere else needs

    def graded(self, finding: Finding, needs: Collection[str]) -> PassFinding:
        return with_needs(finding, needs, self.for_faults)

    def inherited(self, finding: Finding, maker: str, excuse: str) -> PassFinding:
        """A finding that is charged to a transformation of another package."""
        effects = (*finding.effects, f"{finding.pass_name} runs {maker}, which made this fault")
        charged = replace(as_pass_finding(finding), pass_name=maker, effects=effects)
        charged = replace(charged, is_inherited=True)
        return _at_most(charged, EXCUSES[excuse].severity) if excuse in self.for_faults else charged

    def trips_on_custom_op(self, error: BaseException, model: FrozenModel) -> bool:
        """Whether a library that the pass calls, such as onnx's checker, raised on a graph with
        custom ops. A fault that does not need them shows on graphs without.
        """
        if "custom-ops" not in self.for_crashes or not any(n.domain for n in model.graph.nodes):
            return False
        return isinstance(error, Exception) and not own_line(frames_of(error)[:1], self._home)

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
        if last is None or not own_line(frames_of(error)[:1], self._home):
            return False
        code, raised_type = last.tb_frame.f_code, type(error)
        raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        # pytest gives a bare assertion a message, so the source is asked.
        says_why = error.args and last.tb_lineno not in _bare_assertions(code.co_filename)
        is_own_kind = isinstance(error, Exception) and raised_type.__module__ != "builtins"
        return bool(raised and says_why and (raised_type in _REFUSING or is_own_kind))

    def softened(self, finding: Finding, before: FrozenGraph, after: FrozenGraph) -> Finding:
        """The finding; as a note, if a new tensor lacks annotations that no other has lost, or
        if new FIFOs deadlock that are unsized or as deep as the graph's layers asked.
        """
        if finding.rule == "fifo-deadlock" and "unsized-fifos" in self.for_faults:
            is_given = finding.severity == "warning" or _only_asks_for_fifos(before)
            return replace(finding, severity="note") if is_given else finding
        name, was = finding.tensor or "", finding.was or ""
        applies = finding.rule == "annotation-lost" and "spare-tensor" in self.for_faults
        if not applies or name in before.constants:
            return finding
        is_spare = name in after.constants or _is_spare(name, was, before, after)
        return replace(finding, severity="note") if is_spare else finding


def with_needs(finding: Finding, needs: Collection[str], excusing: Collection[str]) -> PassFinding:
    """The finding with what it needs; at most a warning, if any of that is `excusing`."""
    if finding.rule == "duplicate-node-name" and "repeated-node-names" in excusing:
        needs = {*needs, "repeated-node-names"}
    found = replace(as_pass_finding(finding), needs=tuple(sorted(needs)))
    return found if set(needs).isdisjoint(excusing) else _at_most(found, "warning")


def excused(finding: Finding, unmet: frozenset[str]) -> Finding:
    """The finding as a note that names the preconditions that its graph breaks."""
    assumptions = ", or that ".join(EXCUSES[trait].reason for trait in sorted(unmet))
    why, needs = f"the pass assumes that {assumptions}", tuple(sorted(unmet))
    return replace(as_pass_finding(finding), severity="note", why=why, fix=None, needs=needs)


def _at_most(finding: PassFinding, severity: Severity) -> PassFinding:
    lesser = max(finding.severity, severity, key=SEVERITIES.index)
    return replace(finding, severity=lesser, unexcused=finding.unexcused or finding.severity)


@functools.lru_cache(maxsize=64)
def _bare_assertions(file: str) -> frozenset[int]:
    """The lines of a file's `assert` statements that have no message."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:
        return frozenset()
    bare = [node for node in nodes if isinstance(node, ast.Assert) and node.msg is None]
    return frozenset(n for node in bare for n in range(node.lineno, (node.end_lineno or 0) + 1))


def _only_asks_for_fifos(graph: FrozenGraph) -> bool:
    sides = ("inFIFODepths", "outFIFODepths")
    depths = [n for node in graph.nodes for side in sides for n in node.attrs.get(side, ())]
    return max(depths, default=0) > 2 and all(kind(node) != "StreamingFIFO" for node in graph.nodes)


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
