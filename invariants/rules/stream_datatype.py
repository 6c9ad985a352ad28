from leeboard.graph.annotations import declared_datatype
from leeboard.graph.datatypes import Datatype
from leeboard.hardware.design import Layer
from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.rule import Example, Finding, Findings, Rule, Snapshot

_EXAMPLE = """
    g (float[1,8] x) => (int64[1,1] y) {
        # x: INT10
        y = finn.LabelSelect<Labels=8, K=1, inputDataType="%s">(x)
    }
"""


class StreamDatatype(Rule):
    """A layer's datatype attribute disagrees with its tensor, or with the layer at the other end.

    Code generation reads the attributes, and most passes read the annotations. When a pass updates
    one and not the other, the two ends of a stream cut its bits into different elements.
    """

    name = "stream-datatype"
    facets = ("datatype",)
    fix = "update the layer's datatype attribute together with the tensor's annotation"
    follows = ("stream-datatype",)
    bad = Example(_EXAMPLE % "INT32")
    good = Example(_EXAMPLE % "INT10")

    def flaws(self, snapshot: Snapshot) -> Findings:
        hardware = snapshot.memo(hardware_layers)
        reported = set()
        for link in hardware.inner_links:
            sent, received = link.source.stream.datatype, link.sink.stream.datatype
            if sent.name != received.name:
                reported.add(link.tensor)
                source = f"{link.source.layer.node.label} sends"
                yield self._mismatch(link.sink.layer, "reads", link.tensor, received, source, sent)
        for layer in hardware.layers:
            for verb, ports in (("writes", layer.writes), ("reads", layer.reads)):
                for tensor, stream in ports:
                    declared = declared_datatype(snapshot.graph, tensor)
                    # qonnx answers FLOAT32 for a tensor with no annotation, and tools copy that.
                    if declared is None or declared.name in (stream.datatype.name, "FLOAT32"):
                        continue
                    if tensor not in reported:
                        reported.add(tensor)
                        source = "it is annotated"
                        yield self._mismatch(layer, verb, tensor, stream.datatype, source, declared)

    def _mismatch(
        self, layer: Layer, verb: str, tensor: str, own: Datatype, source: str, other: Datatype
    ) -> Finding:
        return self.finding(
            f"{layer.node.label} {verb} {tensor} as {own}, but {source} {other}",
            tensor=tensor,
            node=layer.node,
            before=other.name,
            after=own.name,
            why=f"{own} takes {own.bits} bits an element, and {other} takes {other.bits}"
            if own.bits != other.bits
            else "the same bits mean other values in the two types",
        )
