"""What an FPGA holds, what it is made of, and how to synthesise for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from leeboard.hardware.resources import Resources, resource_budget

_UNLIMITED = resource_budget({})


class RamShape(NamedTuple):
    width: int
    words: int


class SynthesisHints(NamedTuple):
    """What a recipe is told of a layer. `products` is its `resType`."""

    products: str = "auto"
    has_alike_lanes: bool = False
    weight_words: int = 0


class Recipe(NamedTuple):
    """Yosys's commands that map a layer, the files that they read, and the cost of each cell
    type, which is given as a regular expression. The Verilog is read with the `defines`, after
    the `libraries` of cells.
    """

    commands: Callable[[SynthesisHints], Sequence[str]]
    files: Sequence[Path]
    cells: Mapping[str, Resources]
    defines: Sequence[str] = ()
    libraries: Sequence[str] = ()

    def reading(self, verilog: Iterable[str]) -> list[str]:
        """The commands that read these files."""
        flags = (f"-D{name}" for name in self.defines)
        return [
            *(f"read_verilog -lib -specify {library}" for library in self.libraries),
            " ".join(["read_verilog -defer", *flags, *verilog]),
        ]


@dataclass(frozen=True, eq=False)
class Device:
    """An FPGA. With no `capacity` it stands for its family, whose part names match `parts`."""

    parts: str
    lut_inputs: int
    # A slice's own multiplexers join its LUTs. As RAM, they take a shallow or a deep shape.
    slice_luts: int
    slice_ram: tuple[RamShape, RamShape]
    single_port_slice_ram: RamShape
    block_ram: tuple[RamShape, ...]
    ultra_ram: RamShape
    initialises_uram: bool
    # The LUTs that a carry chain takes beyond its bits, to enter it and to leave it.
    chain_luts: int
    # One of `DSP_BLOCKS`.
    dsp_block: str
    # Left to itself, synthesis takes a block in place of so many LUTs of ROM, or of RAM.
    rom_luts_a_block: int
    ram_luts_a_block: int
    # The time of a level of logic with its routing, by which an unrolled layer is pipelined.
    level_ns: float
    # What each of the `Resources` is worth in LUTs.
    prices: tuple[float, ...]
    recipe: Recipe
    capacity: Resources = _UNLIMITED

    @property
    def lut_words(self) -> int:
        """The bits that one LUT holds."""
        return 1 << self.lut_inputs

    def area(self, resources: Resources) -> float:
        """All the resources as one figure, in LUTs."""
        return sum(count * price for count, price in zip(resources, self.prices))
