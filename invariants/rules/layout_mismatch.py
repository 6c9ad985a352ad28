from leeboard.diagnostics.wording import layout_letters
from leeboard.graph import annotations
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.rule import Example, Finding, Findings, Rule, Scope
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait


class LayoutMismatch(Rule):
    """A tensor's layout disagrees with its rank, its producer or its reader.

    A Conv reads channels first and an Im2Col channels last; an elementwise op leaves the layout
    as it is, and a Transpose permutes it. Where the annotation says otherwise, either it is
    stale or a Transpose is missing, and equal dims can hide that from shape inference.
    """

    name = "layout-mismatch"
    facets = ("layout",)
    severity = "warning"
    fix = "add the missing Transpose, or correct the annotation"
    follows = ("layout-mismatch",)
    grouped = True
    bad = Example("""
        # x: NHWC
        g (float[1,4,4,4] x) => (float[1,4,2,2] y) {
            y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        }
    """)
    good = Example("""
        # x: NHWC
        g (float[1,4,4,4] x) => (float[1,4,2,2] y) {
            t = Transpose<perm=[0,3,1,2]>(x)
            y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(t)
        }
    """)

    def scope_flaws(self, scope: Scope) -> Findings:
        layouts = {}
        for name, entries in scope.graph.annotations.items():
            layout = layout_letters(entries.get(annotations.LAYOUT))
            if not layout or name in scope.constants or name not in scope.graph.defined:
                continue
            shape = scope.type_of(name).shape
            if shape is None or len(shape) == len(layout):
                layouts[name] = layout
            else:
                yield self._mismatch(scope, name, layout, f"has {len(shape)} axes")
        for node in scope.nodes:
            if node.inputs and node.outputs:
                yield from self._node_flaws(scope, node, layouts) if layouts else ()
                yield from self._unannotated(scope, node, layouts)

    def _unannotated(self, scope: Scope, node: FrozenNode, layouts: dict[str, str]) -> Findings:
        """A tensor with no annotation has the layout that its op gives, or its Transpose makes."""
        name = node.inputs[0]
        maker = scope.graph.producers.get(name)
        if name in layouts or not (maker and maker.inputs):
            return
        if is_transposed := kind(maker) == "Transpose":
            source = layouts.get(maker.inputs[0], "")
            read = _produced(maker, source, "?" * len(source))
        elif has(maker, Trait.CHANNELS_FIRST):
            read = _demanded(maker, len(scope.type_of(name).shape or ())) or ""
        else:
            return
        if "C" in read and (due := _demanded(node, len(read))) and _channel(due) != _channel(read):
            shape = scope.type_of(name).shape or ()
            if len(shape) == len(read) and shape[_channel(due)] == shape[_channel(read)] == 1:
                return  # There is one channel, on whichever axis.
            if is_transposed:
                reason = f"{maker.label} makes that {read}, and {node.label} reads {due}"
                yield self._mismatch(scope, maker.inputs[0], source, reason, node)
            else:
                predicate = f"is {read}, but {node.label} reads {due}"
                yield self.on_tensor(scope, name, predicate, node=node, after=due)

    def _node_flaws(self, scope: Scope, node: FrozenNode, layouts: dict[str, str]) -> Findings:
        read, written = layouts.get(node.inputs[0]), layouts.get(node.outputs[0])
        if kind(node) == "MultiThreshold" and not node.attrs.get("data_layout"):
            rows = (scope.type_of(node.inputs[-1]).shape or (1,))[0]
            node = node._replace(attrs={"data_layout": "NCHW"} if rows != 1 else {})
        if read and (due := _demanded(node, len(read))) and _channel(due) != _channel(read):
            yield self._mismatch(scope, node.inputs[0], read, f"{node.label} reads {due}", node)
        elif written and _channel(due := _produced(node, read, written)) != _channel(written):
            reason = f"{node.op_type} gives {due}"
            yield self._mismatch(scope, node.outputs[0], written, reason, node)
        if read and has(node, Trait.ARITHMETIC):
            other = layouts.get(node.inputs[-1], read)
            if len(other) == len(read) and _channel(other) != _channel(read):
                reason = f"{node.label} combines it with {node.inputs[0]}, which is {read}"
                yield self._mismatch(scope, node.inputs[-1], other, reason, node)

    def _mismatch(
        self, scope: Scope, name: str, layout: str, reason: str, node: FrozenNode | None = None
    ) -> Finding:
        predicate = f"is annotated {layout}, but {reason}"
        return self.on_tensor(scope, name, predicate, node=node, after=layout)


def _channel(layout: str) -> int:
    """Only the channel axis is compared: tools differ on which of the others is H."""
    return layout.find("C")


def _demanded(node: FrozenNode, rank: int) -> str | None:
    """The layout that the node takes its first input to have, and gives its output."""
    spatial = {3: "W", 4: "HW", 5: "DHW"}.get(rank)
    stated = node.attrs.get("data_layout")
    if spatial is None:
        return None
    if isinstance(stated, str) and len(stated) == rank and not is_hardware(node):
        return stated
    if has(node, Trait.CHANNELS_FIRST):
        return f"NC{spatial}"
    return f"N{spatial}C" if has(node, Trait.CHANNELS_LAST) else None


def _produced(node: FrozenNode, read: str | None, written: str) -> str:
    """The layout of the node's output; as it is written, where the op does not say."""
    rank = len(written)
    if read and len(read) == rank:
        if has(node, Trait.ELEMENTWISE | Trait.COPIES):
            return read
        perm = node.attrs.get("perm", ()) if node.op_type == "Transpose" else ()
        if isinstance(perm, tuple) and sorted(perm) == list(range(rank)) and rank > 2:
            return "".join(read[axis] for axis in perm)
    return _demanded(node, rank) or written
