"""The custom ops that a pass's own libraries have, and how they spell them.

FINN renames, adds and retires ops from one release to the next, and finn-plus has its own.
"""

import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from leeboard.graph.frozen import FrozenNode
from leeboard.graph.to_proto import node_proto
from leeboard.isolation.replay import quietly
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import HARDWARE_DOMAIN, QONNX_DOMAIN, custom_op, op_class

# As qonnx describes an attribute: its kind, whether it is required, its default, and its choices.
Attributes = Mapping[str, tuple[Any, ...]]

_STYLES = {"StreamingFIFO": "rtl", "ConvolutionInputGenerator": "rtl", "FMPadding": "rtl"}
# Attributes that finn-plus has in the place of one of FINN's.
_FORMERLY = {"inShape": "shape", "outShape": "shape"}


class Vocabulary:
    """Leeboard's own ops, under the names of today's FINN."""

    # Why the installed FINN's layers could not be imported, once they have been looked for.
    import_error: Exception | None = None

    def has_retired(self, op_type: str) -> bool:
        """Whether a layer that later releases dropped is still there."""
        return False

    def choices(self, node: FrozenNode) -> dict[str, list[Any]]:
        """The values of each attribute that a spelt node may have, where they are listed."""
        return {}

    def spelt(self, node: FrozenNode, version: int, *, specialised: bool) -> FrozenNode | None:
        """The node as this vocabulary writes it in that opset; None if it has no such node."""
        if not specialised or node.domain != HARDWARE_DOMAIN:
            return node
        return _in_style(node, _STYLES.get(node.op_type, "hls"))


class InstalledVocabulary(Vocabulary):
    """What qonnx's registry finds. Where no FINN can be imported, layers are Leeboard's."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str, int], Attributes | None] = {}
        self._has_finn: bool | None = None

    def has_retired(self, op_type: str) -> bool:
        node = FrozenNode(op_type, (), (), {}, HARDWARE_DOMAIN)
        return self._finds_layers() and any(self._attributes(each) for each in _spellings(node))

    def choices(self, node: FrozenNode) -> dict[str, list[Any]]:
        listed = (self._finds_layers() and self._attributes(node)) or {}
        return {name: sorted(each[3]) for name, each in listed.items() if len(each) > 3}

    def spelt(self, node: FrozenNode, version: int, *, specialised: bool) -> FrozenNode | None:
        if node.domain == QONNX_DOMAIN:
            listed = self._attributes(node, version)
            return node if listed is not None and listed.keys() >= node.attrs.keys() else None
        if is_hardware(node) and node.domain != HARDWARE_DOMAIN and self._finds_layers():
            return None
        if node.domain != HARDWARE_DOMAIN or not self._finds_layers():
            return super().spelt(node, version, specialised=specialised)
        styles = dict.fromkeys((_STYLES.get(node.op_type, "hls"), "hls", "rtl"))
        styled = [_in_style(node, style) for style in styles if specialised]
        for each in (*styled, *_spellings(node)):
            if (listed := self._attributes(each)) and (fitted := _fitted(each, listed)):
                return fitted
        return None

    def _finds_layers(self) -> bool:
        if self._has_finn is None:
            try:
                with quietly():
                    self._has_finn = bool(import_module(HARDWARE_DOMAIN))
            except Exception as error:  # FINN's code runs, and may want tools and variables
                self._has_finn, self.import_error = False, error
                # The modules that did load would make the pass's own import fail in another way.
                for name in [each for each in sys.modules if each.startswith(HARDWARE_DOMAIN)]:
                    del sys.modules[name]
        return self._has_finn

    def _attributes(self, node: FrozenNode, version: int = 1) -> Attributes | None:
        key = node.domain, node.op_type, version
        if key not in self._known:
            from qonnx.custom_op.registry import getCustomOp

            try:
                with quietly():
                    op = getCustomOp(node_proto(node), onnx_opset_version=version)
                    self._known[key] = op.get_nodeattr_types()
            except Exception:  # the registry has no one error for an op that it lacks
                self._known[key] = None
        return self._known[key]


def _in_style(node: FrozenNode, style: str) -> FrozenNode:
    return node._replace(op_type=f"{node.op_type}_{style}", domain=f"{node.domain}.{style}")


def _spellings(node: FrozenNode) -> Iterator[FrozenNode]:
    """The node under its own name, and then under each other name of the same op."""
    yield node
    if op := op_class(node.domain, node.op_type):
        same = [name for name in op.op_types if op.kind_of(name) == op.kind_of(node.op_type)]
        yield from (node._replace(op_type=name) for name in same if name != node.op_type)


def _fitted(node: FrozenNode, listed: Attributes) -> FrozenNode | None:
    """A layer with only the listed attributes; None if it lacks one, or needs one of the others."""
    attrs = {
        name: value
        for name, value in node.attrs.items()
        if name in listed and isinstance(value, tuple) == (len(listed[name][0]) > 1)
    }
    renamed = ((name, _FORMERLY[name]) for name in _FORMERLY if name in listed)
    attrs |= {name: node.attrs[former] for name, former in renamed if former in node.attrs}
    if any(each[1] and name not in attrs for name, each in listed.items()):
        return None
    if attrs.keys() == node.attrs.keys():
        return node
    fitted = node._replace(attrs=attrs)
    try:
        return fitted if _streams(fitted) == _streams(node) else None
    except InvalidNodeError:
        return None


def _streams(node: FrozenNode) -> object:
    op = custom_op(node)
    return isinstance(op, HardwareOp) and (op.in_streams, op.out_streams)
