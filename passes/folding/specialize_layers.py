"""Gives each layer FINN's `_hls` or `_rtl` op type, and names it and its tensors as FINN does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from leeboard.hardware.layers import layer_specs
from leeboard.ops.catalogue import kind
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.matrix import MVAU
from leeboard.ops.registry import base_op_type, layer_domain
from leeboard.passes.base import Pass
from leeboard.passes.folding.kinds import style_of
from leeboard.passes.lower.name_layers import NameLayers
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError, suggest


@dataclass(frozen=True)
class SpecializeLayers(Pass):
    """`MVAU_2` becomes `MVAU_hls_2`, with tensors `MVAU_hls_2_out0` and `MVAU_hls_2_param0`.

    The style is the first that FINN has a variant for among: `styles` (by node name), the one that
    the layer already has, its `preferred_impl_style`, and the usual one for its kind. Unless asked
    otherwise the layers of one kind share a style, so that their numbers are their order.
    The style changes names only: every layer gets both HLS and Verilog code.
    """

    styles: Mapping[str, str] = field(default_factory=dict)

    def run(self, rewriter: Rewriter) -> None:
        ops = {node: rewriter.op(node) for node in rewriter.graph}
        layers = {node: op for node, op in ops.items() if isinstance(op, HardwareOp)}
        self._require_known([op.node.name for op in layers.values()])
        matrix_style = _matrix_style(layers.values())
        for node, op in layers.items():
            # FINN has an HLS variant of each layer that we do not build.
            styles = spec.styles if (spec := layer_specs().get(type(op))) else ("hls",)
            name = kind(node) if kind(node) in op.op_types else base_op_type(node.op_type)
            wishes = (
                self.styles.get(op.node.name),
                style_of(op),
                op.node.attrs.get("preferred_impl_style"),
                matrix_style if isinstance(op, MVAU) else styles[0],
            )
            style = next(wish for wish in wishes if wish in styles)
            rewriter.set_op(node, f"{name}_{style}", f"{layer_domain(name)}.{style}")
        NameLayers().run(rewriter)

    def _require_known(self, names: list[str]) -> None:
        for name, style in self.styles.items():
            if name not in names:
                raise LeeboardError(f"there is no layer {name!r}", suggest(name, names))
            if style not in ("", "hls", "rtl"):
                raise LeeboardError(f"{name} cannot have the style {style!r}", "write hls or rtl")


def _matrix_style(ops: Iterable[HardwareOp]) -> str:
    """FINN uses RTL for plain products of 4 to 8 bits."""
    plain = all(
        not op.has_activation and 4 <= op.in_type.bits <= 8 and 4 <= op.weight_type.bits <= 8
        for op in ops
        if isinstance(op, MVAU)
    )
    return "rtl" if plain else "hls"
