from leeboard.diagnostics.wording import layout_letters
from leeboard.graph import annotations
from leeboard.graph.datatypes import parse_datatype
from leeboard.invariants.analyses.annotated import Reannotated, reannotated
from leeboard.invariants.rule import Change, Example, Findings, Rule
from leeboard.ops.catalogue import is_hardware

_NOUNS = {
    annotations.DATATYPE: "datatype",
    annotations.LAYOUT: "layout",
    annotations.SPARSITY: "sparsity",
}
_EXCUSES = {annotations.DATATYPE: "datatypes", annotations.LAYOUT: "layouts"}


class AnnotationLost(Rule):
    """A tensor has lost its QONNX datatype, layout or sparsity.

    Tools that do not know these annotations drop them all, and a pass that makes a new tensor
    easily forgets them. A tensor with no datatype counts as FLOAT32, so its layer stays on the
    host; one with no sparsity turns a depthwise convolution into a dense one.
    """

    name = "annotation-lost"
    facets = ("annotations",)
    severity = "warning"
    fix = "copy the annotations to the new tensor, or put them back after the tool has run"
    grouped = True
    bad = Example(
        before="# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }",
        model="g (float[4] x) => (float[4] y) { y = Relu(x) }",
    )
    good = Example(
        before="# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }",
        model="# x: INT4\ng (float[4] x) => (float[4] y) { t = Relu(x) y = Identity(t) }",
    )

    def changes(self, change: Change) -> Findings:
        for entry in change.memo(reannotated):
            lost = {
                _NOUNS[key]: value
                for key in _NOUNS
                if key not in entry.new
                and not change.contract.allows(_EXCUSES.get(key, ""))
                and (value := _worth_keeping(key, entry))
            }
            if lost and not _is_mere_copy(entry, change):
                what = " and ".join(f"{noun} {value}" for noun, value in lost.items())
                first = next(iter(lost.values()))
                yield self.on_tensor(entry.scope, entry.tensor, f"lost its {what}", before=first)


def _is_mere_copy(entry: Reannotated, change: Change) -> bool:
    """A new inner Identity loses nothing while its input keeps the annotations."""
    node = entry.scope.graph.producers.get(entry.tensor)
    if node is None or node.op_type != "Identity" or entry.tensor in change.port_names:
        return False
    return entry.was != entry.tensor and entry.was in entry.scope.graph.annotations


def _worth_keeping(key: str, entry: Reannotated) -> str | None:
    """The old annotation, if it said something that is still true of the tensor."""
    text = entry.old.get(key, "")
    constant = entry.scope.constants.get(entry.tensor)
    if key == annotations.DATATYPE:
        datatype = parse_datatype(text)
        if datatype is None or text in ("FLOAT32", "FLOAT16"):
            return None
        if entry.same:
            return text
        # Weights that were only rearranged are still of their type; a lone number proves nothing.
        if constant is None or constant.size < 2 or constant.is_external or not datatype.step:
            return None
        return text if datatype.allows(constant.read()).all() else None
    if not entry.same:
        return None
    if key == annotations.LAYOUT:
        # A link between two layers is a stream, whose order the layers' attributes give.
        graph = entry.scope.graph
        ends = [graph.producers.get(entry.tensor), *graph.consumers.get(entry.tensor, [None])]
        streamed = all(node and is_hardware(node) for node in ends)
        return None if constant or streamed else layout_letters(text)
    return None if text == "None" else text
