"""Synthesising each layer's Verilog on its own with Yosys, and counting the cells."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.resources import Resources, layer_cost
from leeboard.hardware.rtl.modules import sources_of
from leeboard.hardware.toolchain import cached_build, run_program
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.support.errors import LeeboardError, find_tool

# Every layer is synthesised under this name, so that layers that are alike share one result.
_TOP = "layer"
_COUNTS = "cells.json"
_MEMORIES = Path(__file__).with_name("yosys_memories.txt")

# Yosys ignores `use_dsp`. This is its own mapping of products, with no least size.
_ALL_PRODUCTS_TO_DSPS = (
    "techmap -map +/mul2dsp.v -map +/xilinx/xc7_dsp_map.v -D DSP_A_MAXWIDTH=25 "
    "-D DSP_B_MAXWIDTH=18 -D DSP_A_MAXWIDTH_PARTIAL=18 -D DSP_SIGNEDONLY=1 -D DSP_NAME=$__MUL25X18"
)
# A processing element is synthesised once, however many copies of it the layer has.
_KEEP_LANES = "setattr -mod -set keep_hierarchy 1 *leeboard_dot_lane"
_LUT_WORDS = 64
_NAME_LUT_ROMS = [f"chtype -set LUT_ROM_{words} r:OPTION_WORDS={words}" for words in (64, 128, 256)]
# In place of the stage `map_memory`. Blocks are chosen as there, but their contents are not laid
# out, which takes seconds a block and changes no count.
_MAP_MEMORIES = (
    f'setattr -set rom_style "logic" a:rom_style=distributed r:SIZE<={_LUT_WORDS} %i',
    "memory_libmap -logic-cost-rom 0.015625 -no-auto-huge -D HAS_SIZE_36 -D HAS_CASCADE "
    "-D HAS_CONFLICT_BUG -D HAS_MIXWIDTH_SDP -lib +/xilinx/lutrams_xc5v.txt "
    f"-lib +/xilinx/brams_xc4v.txt -lib {_MEMORIES.name}",
    "techmap -map +/xilinx/lutrams_xc5v_map.v",
    "chtype -set BRAM_HALF r:OPTION_MODE=HALF",
    "chtype -set BRAM_FULL r:OPTION_MODE=FULL",
    "chtype -set BRAM_CASCADE r:OPTION_MODE=CASCADE",
    "chtype -set URAM t:$__URAM_",
    *_NAME_LUT_ROMS,
)
# Weights that Yosys leaves to gates take it minutes, and end as about as many LUTs as a LUT ROM.
_WEIGHTS_TO_LUT_ROMS = (
    'setattr -set rom_style "distributed" c:*memory.rom.words',
    f"memory_libmap -lib {_MEMORIES.name} -no-auto-huge -no-auto-distributed",
    *_NAME_LUT_ROMS,
)
_CELLS = {
    r"LUT[1-6]|INV|SRLC?(16|32)E|RAM(32|64)X1S|LUT_ROM_64": Resources(luts=1),
    r"RAM(32|64)X1D|RAM128X1S|LUT_ROM_128": Resources(luts=2),
    r"RAM(32|64)M|RAM128X1D|RAM256X1S|LUT_ROM_256": Resources(luts=4),
    r"FD[RSCP]E": Resources(flip_flops=1),
    r"BRAM_HALF|RAMB18E1": Resources(bram18=1),
    r"BRAM_FULL|RAMB36E1": Resources(bram18=2),
    r"BRAM_CASCADE": Resources(bram18=4),
    r"URAM": Resources(urams=1),
    r"DSP48E1": Resources(dsps=1),
    # These come free with a slice, or are no hardware at all.
    r"CARRY4|MUXF[78]|GND|VCC|\$scopeinfo": Resources(),
}


def synthesise(
    design: Design, rtl_folder: Path, progress: Callable[[int, int], None] | None = None
) -> dict[str, Resources]:
    """What `synth_xilinx` makes of each layer for the 7 series, by layer name.

    `progress` is told how many layers are done, of how many.
    """
    yosys = os.path.abspath(find_tool("yosys", purpose="synthesis", package="yosys"))
    costs: dict[str, Resources] = {}
    for layer in design.layers:
        cost = count_cells(_cells(yosys, layer, rtl_folder))
        costs[layer.name] = cost._replace(memory_bits=layer_cost(layer).memory_bits)
        if progress:
            progress(len(costs), len(design.layers))
    return costs


def count_cells(cells: Mapping[str, int]) -> Resources:
    """The resources of a netlist, from its number of cells of each type."""
    total = Resources()
    for name, count in cells.items():
        cost = next((cost for form, cost in _CELLS.items() if re.fullmatch(form, name)), None)
        if cost is None:
            raise LeeboardError(
                f"Yosys left {count} cells of type {name}, whose size is not known",
                "undo any edit to the Verilog, or use a Yosys that was tried: 0.23 or 0.69",
            )
        total += cost * count
    return total


def _cells(yosys: str, layer: Layer, folder: Path) -> dict[str, int]:
    sources = _read_sources(layer, folder)
    sources |= {
        _MEMORIES.name: _MEMORIES.read_bytes(),
        "script.ys": _script(layer, sources).encode(),
    }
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


def _read_sources(layer: Layer, folder: Path) -> dict[str, bytes]:
    """The layer's files as they are on disk, with `_TOP` for its name."""
    sources = {}
    for name in sources_of([layer]):
        try:
            content = (folder / name).read_bytes()
        except OSError as error:
            raise LeeboardError(
                f"cannot read {folder / name}: {error.strerror}",
                "build through step_hw_ipgen, which writes the Verilog",
            ) from error
        if name == f"{layer.name}.v":
            own_name = rb"(?<=module )%b|(?<=memories/)%b" % ((layer.name.encode(),) * 2)
            content = re.sub(own_name, _TOP.encode(), content)
        sources[re.sub(rf"\b{layer.name}", _TOP, name, count=1)] = content
    return sources


def _script(layer: Layer, sources: Mapping[str, bytes]) -> str:
    products = layer.op.res_type if isinstance(layer.op, DotProductOp) else "auto"
    verilog = [name for name in sources if name.endswith(".v")]
    synth = "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf"
    commands = [
        "read_verilog -DLEEBOARD_VENDOR_ROM_STYLE -defer " + " ".join(verilog),
        f"hierarchy -check -top {_TOP}",
        # The stage `begin` reads many more cells than these, which is slow. ABC9 needs the delays.
        "read_verilog -lib -specify +/xilinx/cells_sim.v",
        *([_KEEP_LANES] if _has_alike_lanes(layer) else []),
        f"{synth} -run prepare:map_dsp",
        *(["memory_dff", _ALL_PRODUCTS_TO_DSPS] if products == "dsp" else []),
        f"{synth} -run map_dsp:map_memory{' -nodsp' if products == 'lut' else ''}",
        *_MAP_MEMORIES,
        *(_WEIGHTS_TO_LUT_ROMS if _has_deep_weights(layer) else []),
        f"{synth} -run map_ffram:check",
        *(["setattr -mod -unset keep_hierarchy", "flatten"] if _has_alike_lanes(layer) else []),
        f"tee -q -o {_COUNTS} stat -json",
    ]
    return "".join(f"{command}\n" for command in commands)


def _has_alike_lanes(layer: Layer) -> bool:
    """Where a sum takes a single step, flattening removes the accumulator, and maybe much more."""
    op = layer.op
    return isinstance(op, DotProductOp) and op.pe > 1 and op.cycles > op.out_streams[0].beats


def _has_deep_weights(layer: Layer) -> bool:
    op = layer.op
    return isinstance(op, DotProductOp) and layer.constants[0].size > _LUT_WORDS * op.pe * op.simd
