from functools import lru_cache

from leeboard.graph.frozen import TensorType, format_shape
from leeboard.invariants.rule import Example, Findings, Rule, Scope

# Sizes are 64-bit numbers of bytes.
_MOST_ELEMENTS = 2**60


class InvalidDim(Rule):
    """A declared dim is negative, or a shape is too large for any array.

    Some exporters write -1 for a size that varies. onnxruntime reads it so, but shape inference
    computes with it. Any other negative size is the result of such arithmetic.
    """

    name = "invalid-dim"
    facets = ("shape",)
    fix = "name a dim that varies, or leave it empty"
    grouped = True
    bad = Example("g (float[-3,4] x) => (float[-3,4] y) { y = Relu(x) }")
    good = Example("g (float[N,4] x) => (float[N,4] y) { y = Relu(x) }")

    def scope_flaws(self, scope: Scope) -> Findings:
        declared = scope.graph.declared
        odd = {each for each in set(declared.values()) if _is_impossible(each)}
        for name, entry in declared.items() if odd else ():
            if entry in odd and name in scope.graph.defined:
                lucky = _least(entry) == -1 and name not in scope.graph.constants
                yield self.finding(
                    f"{scope.describe(name)} has the impossible shape {format_shape(entry.shape)}",
                    tensor=name,
                    severity="warning" if lucky else "error",
                )


def _least(declared: TensorType) -> int:
    return min((dim for dim in declared.shape or () if isinstance(dim, int)), default=0)


@lru_cache(maxsize=4096)
def _is_impossible(declared: TensorType) -> bool:
    return _least(declared) < 0 or (declared.size or 0) > _MOST_ELEMENTS
