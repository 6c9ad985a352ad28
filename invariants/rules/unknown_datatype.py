from leeboard.graph import annotations
from leeboard.graph.datatypes import parse_datatype
from leeboard.invariants.rule import Example, Findings, Rule, Scope


class UnknownDatatype(Rule):
    """An annotation names no QONNX datatype, or an input or constant has no ONNX element type.

    qonnx raises as soon as it reads the tensor's type, no runtime loads the model, and no rule
    here can use the tensor.
    """

    name = "unknown-datatype"
    facets = ("datatype",)
    fix = "use a name such as INT4, UINT8, BINARY, BIPOLAR, TERNARY or FLOAT32"
    grouped = True
    bad = Example("# x: NIBBLE\ng (float[4] x) => (float[4] y) { y = Relu(x) }")
    good = Example("# x: INT4\ng (float[4] x) => (float[4] y) { y = Relu(x) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        # Only the main graph has to declare its inputs.
        fed = () if scope.where else scope.graph.fed_inputs
        untyped = [name for name, declared in fed if not (declared.dtype or declared.other)]
        untyped += [name for name, constant in scope.graph.initializers if not constant.dtype]
        for name in untyped:
            yield self.finding(
                f"{scope.describe(name)} has no element type that this release of onnx knows",
                tensor=name,
                fix="export the model again, or upgrade onnx",
            )
        for name, entries in scope.graph.annotations.items():
            text = entries.get(annotations.DATATYPE)
            if text is not None and parse_datatype(text) is None and name in scope.graph.defined:
                yield self.finding(
                    f"{scope.describe(name)} is annotated {text!r}, which is no datatype",
                    tensor=name,
                    after=text,
                )
