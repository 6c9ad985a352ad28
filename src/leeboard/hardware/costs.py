"""What each shared Verilog module costs on a device, following its structure."""

from functools import cache

from leeboard.hardware.devices.device import Device
from leeboard.hardware.parts.line_buffer import Scan
from leeboard.hardware.parts.packing import DSP_BLOCKS
from leeboard.hardware.resources import Resources

_MOST_BITS_IN_FLIP_FLOPS = 24
# The bits of a factor that `leeboard_wide_product` gives to one DSP, at most.
_LONGEST_DIGIT = 24


def ceil_div(count: int, each: int) -> int:
    return -(-count // each)


def address_bits(words: int) -> int:
    return (words - 1).bit_length()


def multiplexer_luts(device: Device, width: int, ways: int) -> int:
    """A LUT picks one of a few ways, and the slice's own multiplexers join its LUTs."""
    if ways <= 1:
        return 0
    luts = ceil_div(ways, device.lut_inputs - 2)
    return width * luts + multiplexer_luts(device, width, ceil_div(luts, device.slice_luts))


@cache
def rom(device: Device, width: int, words: int, style: str = "auto") -> Resources:
    """`leeboard_rom`, with contents that have no pattern."""
    bits = Resources(memory_bits=width * words)
    if style == "ultra":
        return bits + _ultra(device, width, words)
    blocks = _blocks(device, width, words, byte=1)
    outgrown = width * words > device.lut_words * device.rom_luts_a_block * blocks.bram18
    if style == "block" or (style == "auto" and outgrown):
        return bits + blocks
    if words == 1:
        return bits
    # A shallow ROM has few distinct columns, and columns that are alike are built once.
    columns = width
    if words < 16:
        patterns = 2**words
        columns = round((patterns - 2) * (1 - (1 - 1 / patterns) ** width))
    rows = ceil_div(words, device.lut_words)
    luts = columns * rows + multiplexer_luts(device, columns, ceil_div(rows, device.slice_luts))
    return bits + Resources(luts, columns)


def weight_rom(device: Device, width: int, words: int, row_words: int, style: str) -> Resources:
    """`leeboard_weight_rom`."""
    rows = ceil_div(words, row_words)
    total = rom(device, width * row_words, rows, style) + pointer(rows)
    if row_words > 1:
        total += Resources(multiplexer_luts(device, width, row_words), width * row_words)
        total += counter(words) + pointer(row_words) * 2
    return total._replace(memory_bits=width * words)


@cache
def ram(
    device: Device, width: int, words: int, style: str = "auto", *, clocked: bool = True
) -> Resources:
    """One write port and one read port; only a `clocked` read can be from a block."""
    bits = Resources(memory_bits=width * words)
    if clocked and style == "ultra":
        return bits + _ultra(device, width, words)
    shallow, deep = device.slice_ram
    shape = shallow if words <= shallow.words else deep
    rows = ceil_div(words, shape.words)
    cells = device.slice_luts * rows * ceil_div(width, shape.width)
    luts = cells + multiplexer_luts(device, width, rows) + (rows if rows > 1 else 0)
    blocks = _blocks(device, width, words, byte=9)
    outgrown = cells + width * (rows - 1) / 4 > device.ram_luts_a_block * blocks.bram18
    if clocked and (style == "block" or (style == "auto" and outgrown)):
        return bits + blocks
    register = width if clocked else 0
    if style == "auto" and (words == 1 or width * words <= _MOST_BITS_IN_FLIP_FLOPS):
        return bits + Resources(multiplexer_luts(device, width, words), width * words + register)
    return bits + Resources(luts, register)


def single_port_ram(device: Device, width: int, words: int) -> Resources:
    """A RAM of LUTs that is read without a clock, where it is written."""
    if words == 1:
        return Resources(0, width, memory_bits=width)
    shallow, rows = device.single_port_slice_ram, ceil_div(words, device.lut_words)
    luts = width * rows + multiplexer_luts(device, width, ceil_div(rows, device.slice_luts))
    if words <= shallow.words:
        luts = device.slice_luts * ceil_div(width, shallow.width)
    return Resources(luts, memory_bits=width * words)


def _blocks(device: Device, width: int, words: int, byte: int) -> Resources:
    blocks, rows = block_layout(device, width, words, byte)
    return Resources(multiplexer_luts(device, width, rows), address_bits(rows), blocks)


@cache
def block_layout(device: Device, width: int, words: int, byte: int = 1) -> tuple[int, int]:
    """The blocks of a memory, and the rows that a multiplexer chooses between. Rows share blocks
    side by side, if they can be written one at a time.
    """
    choices = []
    for block_width, block_words in device.block_ram:
        rows = ceil_div(words, block_words)
        unit = min(byte, block_width)
        blocks = ceil_div(rows * ceil_div(width, unit) * unit, block_width)
        choices.append((blocks * device.rom_luts_a_block + width * (rows - 1) / 2, blocks, rows))
    return min(choices)[1:]


def _ultra(device: Device, width: int, words: int) -> Resources:
    rows = ceil_div(words, device.ultra_ram.words)
    urams = ceil_div(rows * ceil_div(width, 9) * 9, device.ultra_ram.width)
    return Resources(multiplexer_luts(device, width, rows), address_bits(rows), urams=urams)


def counter(count: int) -> Resources:
    bits = address_bits(count - 1) + 1 if count > 1 else 0
    return Resources(bits, bits)


def pointer(words: int) -> Resources:
    bits = address_bits(words)
    return Resources(bits, bits)


@cache
def queue(device: Device, width: int, slots: int) -> Resources:
    """Its slots are pipeline registers, so they do not count as memory."""
    bits = slots.bit_length()
    storage = ram(device, width, slots, clocked=False)._replace(memory_bits=0)
    return storage + pointer(slots) * 2 + Resources(3 * bits + 4, 2 * bits + 1)


def register(device: Device, width: int) -> Resources:
    return queue(device, width, 2)


def turns(beats: list[int]) -> Resources:
    return sum(map(counter, beats), Resources(len(beats) + 1, len(beats)))


def line_buffer(device: Device, width: int, scan: Scan, style: str) -> Resources:
    held = Resources(0, width * scan.registered)
    return ram(device, width, scan.buffer_words(), style) + held + scan_control(scan)


def scan_control(scan: Scan) -> Resources:
    words = scan.buffer_words()
    address, distance = address_bits(words), address_bits(2 * words + scan.words) + 1
    loops = sum((counter(loop.turns) for loop in (*scan.outer, *scan.inner)), Resources())
    positions = Resources(4 * address + 5 * distance, address + 2 * distance + 4)
    return pointer(words) + loops + positions


@cache
def lut_product(device: Device, narrow: int, wide: int, cycles: int) -> Resources:
    """`leeboard_lut_product`: a table, or a gate for each bit of each row and a tree of adders."""
    bits = narrow + wide
    if bits <= 5 or narrow == 1:
        return Resources(bits + 2 * (bits == 5 > device.lut_inputs), bits * cycles)
    # A wide LUT takes the gate of one of its two rows in, but the carry chain needs the other.
    gates = wide * (ceil_div(narrow, 2) if device.lut_inputs > 4 else narrow)
    held = bits * min(cycles, 1) + (wide + 4) * ceil_div(narrow, 4) * (cycles > 1)
    return Resources(gates + (narrow - 1) * (wide + device.chain_luts), held)


def dsp_product(device: Device, left_bits: int, right_bits: int, cycles: int) -> Resources:
    """A product of signed factors that is left to synthesis to cut up."""
    block, (narrow, wide) = DSP_BLOCKS[device.dsp_block], sorted((left_bits, right_bits))
    dsps = ceil_div(wide - 1, block.long - 1) * ceil_div(narrow - 1, block.short - 1)
    return Resources((dsps - 1) * narrow, 0 if block.adds else cycles * (narrow + wide), dsps=dsps)


def wide_product(device: Device, left_bits: int, right_bits: int, cycles: int = 3) -> Resources:
    """`leeboard_wide_product`. Some DSPs have their own registers, and add to a neighbour's sum."""
    block = DSP_BLOCKS[device.dsp_block]
    long, short = min(block.long - 1, _LONGEST_DIGIT), block.short - 1
    dsps = min(
        ceil_div(whole - 1, long) * ceil_div(cut - 1, short)
        for whole, cut in ((left_bits, right_bits), (right_bits, left_bits))
    )
    bits = left_bits + right_bits
    if block.adds:
        adders = min(dsps, 3) - 1
        return Resources(bits * adders, bits * (adders + (cycles > 3)), dsps=dsps)
    return Resources(bits * dsps, bits * (cycles + (dsps - 1) * (cycles > 1)), dsps=dsps)


def adder_luts(device: Device, bits: int) -> int:
    """A sum that is as narrow as a LUT's inputs takes no carry chain."""
    return bits + device.chain_luts * (bits >= device.lut_inputs)


def comparator_luts(device: Device, bits: int) -> int:
    """Two LUTs feed the carry chain, each with the same few bits of both operands."""
    return ceil_div(2 * bits, device.lut_inputs // 2)


@cache
def threshold_search(
    device: Device, lanes: int, sets: int, in_bits: int, cycles: tuple[int, ...], style: str
) -> Resources:
    """`sets` is the number of beats after which the thresholds repeat. Each level has `cycles`."""
    lane = Resources()
    for level, registers in enumerate(cycles):
        node = address_bits(sets) + level
        words = sets << level
        # Thresholds lie near the middle of their range, so two of their top bits follow the third.
        stored = rom(device, max(in_bits - 1, 1), words, style)
        lane += stored._replace(memory_bits=(in_bits + 1) * words)
        held = registers * (in_bits + node) + in_bits * (registers > 2)
        lane += Resources(comparator_luts(device, in_bits), held)
    return lane * lanes + pointer(sets) + Resources(0, sum(cycles))


@cache
def adder_tree(device: Device, terms: int, bits: int, sum_bits: int, cycles: int) -> Resources:
    """`leeboard_adder_tree`, of whose sum `sum_bits` are used."""
    total = Resources()
    if bits <= 2 < terms and cycles:
        sums = ceil_div(terms, 4)
        total = Resources((terms - sums) * bits, sums * (bits + 2))
        terms, bits, cycles = sums, bits + 2, cycles - 1
    levels = address_bits(terms)
    for level in range(1, levels + 1):
        sums, width = ceil_div(terms, 2), min(bits + level, sum_bits)
        is_registered = level * cycles % levels < cycles
        total += Resources(
            (terms - sums) * adder_luts(device, width - 1), sums * width * is_registered
        )
        terms = sums
    return total
