"""Findings for a folded design that AMD's tools, or its device, would not take."""

from collections.abc import Iterator

from leeboard.diagnostics.codes.hardware import UramNotInitialised, VitisWidth
from leeboard.diagnostics.finding import Finding
from leeboard.hardware.design import Design
from leeboard.hardware.devices import family_of
from leeboard.hardware.estimates import uram_constants
from leeboard.hardware.hls.limits import excess_widths


def limit_findings(design: Design, part: str | None) -> Iterator[Finding]:
    """A finding for each layer that is too wide for Vitis, or has constants in UltraRAM in vain."""
    for layer in design.layers:
        if widths := excess_widths(design, layer):
            node = layer.node
            parts = (
                f"its {w.part} has {w.bits:,} bits, and the limit is {w.limit:,}" for w in widths
            )
            folds = ", ".join(f"{f.attribute}={f.value}" for f in layer.op.folds if f.value > 1)
            remedy = f"lower the target frame rate, or {folds} in the folding file"
            yield VitisWidth.finding(
                f"{node.label} is too wide for Vitis HLS: {'; '.join(dict.fromkeys(parts))}",
                node=node.name,
                fix=f"{remedy if folds else 'quantise its output to fewer bits'}; "
                "or use the Verilog, which has no such limit",
            )
    if family_of(part).initialises_uram:
        return
    device = f"{part} cannot initialise" if part else "only Versal devices can initialise"
    for layer, attribute in uram_constants(design):
        node = layer.node
        yield UramNotInitialised.finding(
            f"{node.label} keeps constants in UltraRAM ({attribute}=ultra), which {device}",
            severity="warning" if part else "note",
            node=node.name,
            why="weights and thresholds are part of the bitstream; nothing loads them at run time",
            fix=f'set its {attribute} to "block" or "auto", or name a Versal board with --board',
        )
