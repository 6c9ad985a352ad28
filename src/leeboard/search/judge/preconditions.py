"""What an honest pass of another project may assume, since its flow has seen to it beforehand."""

from dataclasses import replace

from leeboard.diagnostics.finding import Finding
from leeboard.graph.frozen import FrozenModel
from leeboard.search.judge.judge import Judge
from leeboard.search.steer.hints import Hints

_ASSUMED = {
    "undeclared-shapes": "every shape is declared",
    "unnamed-nodes": "every node has a name",
    "initializer-inputs": "no initializer is listed as an input",
    "other-opsets": "the opset is 13 to 17, and Constant nodes hold tensors",
    "constant-nodes": "constants are initializers",
    "dynamic-dims": "every dim is static, as qonnx needs",
    "unmatched-widths": "both ends of each stream have the same width",
    "custom-ops": "every op is a standard one",
}


class Preconditions:
    """A fault that shows only where one is unmet is a note. Our own passes have the fewest."""

    def __init__(self, judge: Judge, hints: Hints) -> None:
        assumed = {"undeclared-shapes", "unnamed-nodes", "initializer-inputs"}
        if not hints.mentions("opset"):
            assumed.add("other-opsets")
        if judge.is_guest:
            assumed.add("dynamic-dims")
        self.traits = frozenset(assumed if judge.is_foreign else ()) | {"unmatched-widths"}
        # These excuse a crash, which is loud, and never a wrong graph.
        self.crash_traits = self.traits | {
            "constant-nodes" if judge.is_foreign else "undeclared-shapes"
        }
        knows_custom_ops = hints.mentions(r"(?i)quant|qonnx|finn|fpga|domain|threshold|stream")
        self._assumes_standard_ops = judge.is_foreign and not knows_custom_ops

    def unmet(self, finding: Finding, traits: frozenset[str]) -> frozenset[str]:
        """The traits of a graph that might excuse a finding."""
        return traits & (self.crash_traits if finding.rule == "pass-crashed" else self.traits)

    def trips_on_custom_op(self, finding: Finding, model: FrozenModel) -> bool:
        """Whether a library that the pass calls, such as onnx's checker, refused a custom op."""
        custom = [name for n in model.graph.nodes if n.domain for name in (n.op_type, n.domain)]
        named = any(name in finding.message for name in custom)
        return self._assumes_standard_ops and finding.rule == "pass-crashed" and named


def excused(finding: Finding, unmet: frozenset[str]) -> Finding:
    assumptions = ", or that ".join(_ASSUMED[trait] for trait in sorted(unmet))
    return replace(finding, severity="note", why=f"the pass assumes that {assumptions}", fix=None)
