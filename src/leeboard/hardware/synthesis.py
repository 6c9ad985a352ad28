"""Synthesising each layer's Verilog on its own with Yosys, and counting the cells."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.devices.device import Device, Recipe, SynthesisHints
from leeboard.hardware.interface import Interface
from leeboard.hardware.layers import spec_of
from leeboard.hardware.resources import Resources
from leeboard.hardware.rtl.modules import library_sources, sources_of
from leeboard.hardware.toolchain import cached_build, reading_sources, run_program
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.support.errors import LeeboardError, find_tool

# Every layer is synthesised under this name, so that layers that are alike share one result.
_TOP = "layer"
_COUNTS = "cells.json"


def synthesise(
    design: Design,
    rtl_folder: Path,
    device: Device,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Resources]:
    """What the device's recipe makes of each layer, by layer name.

    `progress` is told how many layers are done, of how many.
    """
    yosys = os.path.abspath(find_tool("yosys", purpose="synthesis", package="yosys"))
    costs: dict[str, Resources] = {}
    for layer in design.layers:
        cost = count_cells(
            _cells(yosys, layer, rtl_folder, device.recipe, design.interface), device.recipe
        )
        costs[layer.name] = cost._replace(memory_bits=spec_of(layer).cost(device).memory_bits)
        if progress:
            progress(len(costs), len(design.layers))
    return costs


def count_cells(cells: Mapping[str, int], recipe: Recipe) -> Resources:
    """The resources of a netlist, from its number of cells of each type."""
    total = Resources()
    for name, count in cells.items():
        cost = next((cost for form, cost in recipe.cells.items() if re.fullmatch(form, name)), None)
        if cost is None:
            raise LeeboardError(
                f"Yosys left {count} cells of type {name}, whose size is not known",
                "undo any edit to the Verilog, or use a Yosys that was tried: 0.23 or 0.69",
            )
        total += cost * count
    return total


def _cells(
    yosys: str, layer: Layer, folder: Path, recipe: Recipe, named: Interface
) -> dict[str, int]:
    sources = _read_sources(layer, folder, named)
    sources |= {path.name: path.read_bytes() for path in recipe.files}
    sources["script.ys"] = _script(layer, sources, recipe, named).encode()
    command = [yosys, "-q", "script.ys"]

    def build(scratch: Path) -> Path:
        status, log = run_program(command, scratch)
        if status or not (scratch / _COUNTS).exists():
            reason = " ".join(log.strip().splitlines()[-1:])[:300]
            raise LeeboardError(
                f"Yosys cannot synthesise {layer.name} (status {status}): {reason}",
                "undo any edit to the Verilog or build again; Yosys must be version 0.23 or later",
            )
        return scratch / _COUNTS

    kept = cached_build("synthesis", [command], sources, build)
    try:
        return dict(json.loads(kept.read_bytes())["design"]["num_cells_by_type"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LeeboardError(
            f"cannot read Yosys's counts for {layer.name} in {kept}", "delete that file"
        ) from error


def _read_sources(layer: Layer, folder: Path, named: Interface) -> dict[str, bytes]:
    """The layer's files as they are on disk, with `_TOP` for its name."""
    sources, shared = {}, library_sources([layer])
    own = named.module(layer.name)
    for unnamed in sources_of([layer]):
        name = named.path(unnamed)
        # An earlier version's layers used fewer shared modules. Yosys names any that it misses.
        if unnamed in shared and not (folder / name).exists():
            continue
        with reading_sources("build through step_hw_ipgen, which writes the Verilog"):
            content = (folder / name).read_bytes()
        if name == f"{own}.v":
            own_name = rb"(?<=module )%b|(?<=memories/)%b" % ((own.encode(),) * 2)
            content = re.sub(own_name, _TOP.encode(), content)
        sources[re.sub(rf"\b{own}", _TOP, name, count=1)] = content
    return sources


def _script(layer: Layer, sources: Mapping[str, bytes], recipe: Recipe, named: Interface) -> str:
    verilog = [name for name in sources if name.endswith(".v")]
    commands = [
        *recipe.reading(verilog),
        f"hierarchy -check -top {_TOP}",
        *map(named.in_verilog, recipe.commands(_hints(layer))),
        f"tee -q -o {_COUNTS} stat -json",
    ]
    return "".join(f"{command}\n" for command in commands)


def _hints(layer: Layer) -> SynthesisHints:
    if not isinstance(op := layer.op, DotProductOp):
        return SynthesisHints(str(op.node.attrs.get("resType", "auto")))
    # Where a sum takes a single step, flattening removes the accumulator, and maybe much more.
    steps = op.terms // op.simd
    words = steps * op.out_streams[0].shape[-1] // op.pe
    return SynthesisHints(op.res_type, op.pe > 1 and steps > 1, words)
