"""Products and quotients, which may be the last step of a normalisation that is spelt out."""

import numpy as np

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.proof.blocks import Tensor
from leeboard.invariants.proof.reader import Site, reads
from leeboard.invariants.proof.readings.elementwise import arithmetic
from leeboard.invariants.proof.readings.normalising import real_norm
from leeboard.ops.catalogue import kind

_EXPONENTS = {"Sqrt": 0.5, "Reciprocal": -1.0}


@reads("Mul", "Div")
def _product(site: Site) -> Tensor:
    """`x * (mean(x**2) + epsilon) ** -0.5`, where `x` may be another tensor less its mean."""
    behind, names = _Behind(site), site.node.inputs
    orders = [(names, 0.5)] if kind(site.node) == "Div" else [(names, -0.5), (names[::-1], -0.5)]
    for (name, factor), exponent in orders:
        found = behind.mean_square(factor, exponent)
        if found and behind.are_one(found[0], name) and behind.keeps_shape(name, factor):
            source = behind.uncentred(name, found[1])
            return real_norm(site, behind.tensors[source], found[1], source != name, found[2])
    return arithmetic(site)


class _Behind:
    """Questions about the nodes that made a node's operands."""

    def __init__(self, site: Site) -> None:
        self.tensors, self._constants = site.build.form.tensors, site.build.form.constants
        self._makers = site.scope.graph.producers

    def mean_square(self, name: str, exponent: float) -> tuple[str, list[int], float] | None:
        """Of `(mean(x**2) + epsilon) ** exponent`: `x`, the mean's axes, and epsilon."""
        while step := self._power(name):
            name, exponent = step[0], exponent / step[1]
        total = self._maker(name, "Add")
        for mean, constant in (total.inputs, total.inputs[::-1]) if total and exponent == 1 else ():
            epsilon, found = self._scalar(constant), self._mean(mean)
            if epsilon > 0 and found and (base := self._squared(found[0])):
                return base, found[1], epsilon
        return None

    def uncentred(self, name: str, axes: list[int]) -> str:
        node = self._maker(name, "Sub")
        return (
            node.inputs[0]
            if node and self._mean(node.inputs[1]) == (node.inputs[0], axes)
            else name
        )

    def are_one(self, first: str, second: str) -> bool:
        """An exporter may write the same difference twice."""
        nodes = [self._maker(name, "Sub") for name in (first, second)]
        return first == second or bool(nodes[0] and nodes[1] and nodes[0].inputs == nodes[1].inputs)

    def keeps_shape(self, name: str, factor: str) -> bool:
        return self.tensors[name].ids.ndim == self.tensors[factor].ids.ndim

    def _maker(self, name: str, *kinds: str) -> FrozenNode | None:
        node = self._makers.get(name)
        return node if node and name in self.tensors and kind(node) in kinds else None

    def _scalar(self, name: str) -> float:
        """Zero if it is none."""
        value = np.asarray(self._constants.get(name, 0))
        return float(value.item()) if value.size == 1 and value.ndim < 2 else 0

    def _power(self, name: str) -> tuple[str, float] | None:
        if not (node := self._maker(name, "Pow", "Div", *_EXPONENTS)):
            return None
        if kind(node) == "Div":
            return (node.inputs[1], -1.0) if self._scalar(node.inputs[0]) == 1 else None
        exponent = _EXPONENTS.get(kind(node)) or self._scalar(node.inputs[1])
        return (node.inputs[0], exponent) if exponent else None

    def _squared(self, name: str) -> str | None:
        if node := self._maker(name, "Mul"):
            return node.inputs[0] if self.are_one(node.inputs[0], node.inputs[1]) else None
        step = self._power(name)
        return step[0] if step and step[1] == 2 else None

    def _mean(self, name: str) -> tuple[str, list[int]] | None:
        node = self._maker(name, "ReduceMean")
        if not node or not node.attrs.get("keepdims", 1):
            return None
        given = self._constants.get(node.inputs[1], ()) if node.inputs[1:] else ()
        rank = self.tensors[name].ids.ndim
        axes = sorted({int(axis) % rank for axis in node.attrs.get("axes", given)})
        return (node.inputs[0], axes) if axes else None
