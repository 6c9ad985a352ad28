"""AMD's FPGAs. All are costed and synthesised with the primitives of the 7 series, and with
the DSP48E2 where a packed factor needs it.
"""

from dataclasses import replace
from pathlib import Path

from leeboard.hardware.devices.device import Device, RamShape, Recipe, SynthesisHints
from leeboard.hardware.resources import Resources

_MEMORIES = Path(__file__).with_name("yosys_memories.txt")

# Yosys ignores `use_dsp`. This is its own mapping of products, with no least size.
_ALL_PRODUCTS_TO_DSPS = (
    "techmap -map +/mul2dsp.v -map +/xilinx/xc7_dsp_map.v -D DSP_A_MAXWIDTH=25 "
    "-D DSP_B_MAXWIDTH=18 -D DSP_A_MAXWIDTH_PARTIAL=18 -D DSP_SIGNEDONLY=1 -D DSP_NAME=$__MUL25X18"
)
_LONG_FACTORS_TO_DSP48E2 = (
    "techmap -map +/mul2dsp.v -map +/xilinx/xcu_dsp_map.v -D DSP_A_MAXWIDTH=27 "
    "-D DSP_B_MAXWIDTH=18 -D DSP_A_MAXWIDTH_PARTIAL=18 -D DSP_SIGNEDONLY=1 -D DSP_NAME=$__MUL27X18 "
    "t:$mul a:src=*leeboard_packed_lanes* %i r:A_WIDTH>25 %i"
)
# The mapping to DSPs passes over this type. `resType` does not speak of a requantiser's product.
_PRODUCTS_TO_LUTS = "chtype -set $__soft_mul t:$mul a:src=*leeboard_wide_product* %d"
# A processing element is synthesised once, however many copies of it the layer has.
_KEEP_LANES = "setattr -mod -set keep_hierarchy 1 *leeboard_dot_lane *leeboard_packed_lanes"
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
    r"DSP48E[12]": Resources(dsps=1),
    # These come free with a slice, or are no hardware at all.
    r"CARRY4|MUXF[78]|GND|VCC|\$scopeinfo": Resources(),
}


def _commands(hints: SynthesisHints) -> list[str]:
    synth = "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf"
    return [
        # The stage `begin` reads many more cells than these, which is slow. ABC9 needs the delays.
        "read_verilog -lib -specify +/xilinx/cells_sim.v",
        *([_KEEP_LANES] if hints.has_alike_lanes else []),
        f"{synth} -run prepare:map_dsp",
        _LONG_FACTORS_TO_DSP48E2,
        *(["memory_dff", _ALL_PRODUCTS_TO_DSPS] if hints.products == "dsp" else []),
        *([_PRODUCTS_TO_LUTS] if hints.products == "lut" else []),
        f"{synth} -run map_dsp:map_memory",
        *_MAP_MEMORIES,
        *(_WEIGHTS_TO_LUT_ROMS if hints.weight_words > _LUT_WORDS else []),
        f"{synth} -run map_ffram:check",
        *(["setattr -mod -unset keep_hierarchy", "flatten"] if hints.has_alike_lanes else []),
    ]


AMD = Device(
    parts="x",
    lut_inputs=6,
    slice_luts=4,
    slice_ram=(RamShape(6, 32), RamShape(3, 64)),
    single_port_slice_ram=RamShape(8, 32),
    block_ram=tuple(RamShape(width, 512 << n) for n, width in enumerate((36, 18, 9, 4, 2, 1))),
    ultra_ram=RamShape(72, 4096),
    initialises_uram=False,
    chain_luts=0,
    dsp_block="DSP48E1",
    rom_luts_a_block=129,
    ram_luts_a_block=64,
    level_ns=0.8,
    # Roughly how much scarcer each resource is on the common boards. Flip-flops are priced below
    # their share, since most sit beside a LUT that is already paid for.
    prices=(1.0, 0.25, 200.0, 1600.0, 100.0),
    recipe=Recipe(_commands, (_MEMORIES,), _CELLS, defines=("LEEBOARD_VENDOR_ROM_STYLE",)),
)
ULTRASCALE = replace(AMD, parts=r"x(a|c|qr?)(u\d|k2\d|[aksvz]u)", dsp_block="DSP48E2")
# Its DSP58 can do all that a DSP48E2 can.
VERSAL = replace(ULTRASCALE, parts=r"x(a|c|qr?)2?v([cehmnpr]\d|80\b)", initialises_uram=True)
