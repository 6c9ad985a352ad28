"""Where synthesis puts a memory (LUTs, block RAM or UltraRAM), and how much of each it takes."""

from functools import cache

from leeboard.hardware.resources import Resources

# The shapes of an 18 Kb block, as bits a word and words.
_BLOCK_SHAPES = ((36, 512), (18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384))
_URAM_WIDTH, _URAM_WORDS = 72, 4096
# Left to itself, synthesis takes a block in place of this many LUTs of ROM, or of RAM.
_ROM_LUTS_A_BLOCK = 129
_RAM_LUTS_A_BLOCK = 64
_MOST_BITS_IN_FLIP_FLOPS = 24


def ceil_div(count: int, each: int) -> int:
    return -(-count // each)


def address_bits(words: int) -> int:
    return (words - 1).bit_length()


def multiplexer_luts(width: int, ways: int) -> int:
    """A LUT picks one of four, and the slice's own multiplexers join four LUTs."""
    if ways <= 1:
        return 0
    return width * ceil_div(ways, 4) + multiplexer_luts(width, ceil_div(ways, 16))


@cache
def rom(width: int, words: int, style: str = "auto") -> Resources:
    """`leeboard_rom`, with contents that have no pattern."""
    bits = Resources(memory_bits=width * words)
    if style == "ultra":
        return bits + _ultra(width, words)
    blocks = _blocks(width, words, byte=1)
    if style == "block" or (
        style == "auto" and width * words > 64 * _ROM_LUTS_A_BLOCK * blocks.bram18
    ):
        return bits + blocks
    if words == 1:
        return bits
    # A shallow ROM has few distinct columns, and columns that are alike are built once.
    columns = width
    if words < 16:
        patterns = 2**words
        columns = round((patterns - 2) * (1 - (1 - 1 / patterns) ** width))
    luts = columns * ceil_div(words, 64) + multiplexer_luts(columns, ceil_div(words, 256))
    return bits + Resources(luts, columns)


@cache
def ram(width: int, words: int, style: str = "auto", *, clocked: bool = True) -> Resources:
    """One write port and one read port; only a `clocked` read can be from a block."""
    bits = Resources(memory_bits=width * words)
    if clocked and style == "ultra":
        return bits + _ultra(width, words)
    # Four LUTs hold 32 words of 6 bits, or 64 words of 3.
    rows = ceil_div(words, 64)
    cells = 4 * (ceil_div(width, 6) if words <= 32 else rows * ceil_div(width, 3))
    luts = cells + multiplexer_luts(width, rows) + (rows if rows > 1 else 0)
    blocks = _blocks(width, words, byte=9)
    outgrown = cells + width * (rows - 1) / 4 > _RAM_LUTS_A_BLOCK * blocks.bram18
    if clocked and (style == "block" or (style == "auto" and outgrown)):
        return bits + blocks
    register = width if clocked else 0
    if style == "auto" and (words == 1 or width * words <= _MOST_BITS_IN_FLIP_FLOPS):
        return bits + Resources(multiplexer_luts(width, words), width * words + register)
    return bits + Resources(luts, register)


def single_port_ram(width: int, words: int) -> Resources:
    """Read without a clock, where it is written. Four LUTs hold 32 words of 8 bits, or 256 of 1."""
    if words == 1:
        return Resources(0, width, memory_bits=width)
    cells = 4 * ceil_div(width, 8) if words <= 32 else width * ceil_div(words, 64)
    return Resources(
        cells + multiplexer_luts(width, ceil_div(words, 256)), memory_bits=width * words
    )


def _blocks(width: int, words: int, byte: int) -> Resources:
    """Rows of a deep memory share blocks side by side, if they can be written one at a time."""
    choices = []
    for block_width, block_words in _BLOCK_SHAPES:
        rows = ceil_div(words, block_words)
        unit = min(byte, block_width)
        blocks = ceil_div(rows * ceil_div(width, unit) * unit, block_width)
        choices.append((blocks * _ROM_LUTS_A_BLOCK + width * (rows - 1) / 2, blocks, rows))
    _, blocks, rows = min(choices)
    return Resources(multiplexer_luts(width, rows), address_bits(rows), blocks)


def _ultra(width: int, words: int) -> Resources:
    rows = ceil_div(words, _URAM_WORDS)
    urams = ceil_div(rows * ceil_div(width, 9) * 9, _URAM_WIDTH)
    return Resources(multiplexer_luts(width, rows), address_bits(rows), urams=urams)
