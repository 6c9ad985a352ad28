"""What the MVAU and the VVAU share: `product.hpp` and `leeboard_dot_products.v`."""

from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import block_layout, queue, weight_rom
from leeboard.hardware.devices import DEFAULT_DEVICE
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.activation import Activation
from leeboard.hardware.layers.products import MULTIPLIERS, DotProducts
from leeboard.hardware.layers.requantising import Requantising
from leeboard.hardware.layers.spec import Attrs, ConstantInput, LayerSpec, Widths, narrowest
from leeboard.hardware.parts.kernel import STORAGE, Kernel, element, vector_count
from leeboard.hardware.parts.memories import memory_file, memory_path
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.parts.rom import Rom, row_bits
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.ops.ranges import Range

UnitT = TypeVar("UnitT", bound=DotProductOp)


class DotProductSpec(LayerSpec[UnitT]):
    """PE sums at a time, each of SIMD products a cycle, and then any activation."""

    styles = ("hls", "rtl")
    # Whether all its processing elements multiply the same inputs.
    shares_operands: ClassVar[bool] = True
    weights = ConstantInput(1)
    thresholds = ConstantInput(2, "ram_style_thresholds")
    # A requantiser has its scale where the thresholds would be.
    bias, low, high = (ConstantInput(slot, "ram_style_thresholds") for slot in range(3, 6))

    @cached_property
    def activation(self) -> Activation | Requantising | None:
        op = self.op
        if op.has_activation and op.requantises:
            constants = self.thresholds, self.bias, self.low, self.high
            function = self.remembered(2, lambda: op.requantiser(constants))
            return Requantising(self, function, op.acc_type, op.out_type)
        return self._search.as_styled() if op.has_thresholds else None

    @property
    def _search(self) -> Activation:
        return Activation(self, self.thresholds, self.op.acc_type, self.op.out_type, self.op.bias)

    def variants(self) -> list[Attrs]:
        return self._search.variants() if self.op.has_thresholds else [{}]

    @property
    def accumulator(self) -> Datatype:
        """Sums wrap around, so without an activation no more bits are needed than are sent."""
        return self.op.acc_type if self.op.has_activation else self.op.out_type

    @cached_property
    def products(self) -> DotProducts:
        op = self.op
        steps, share = op.terms // op.simd, self.shares_operands
        delay = 2 if self._row_words > 1 else 0
        return DotProducts(self, steps, self.accumulator, op.counts_matches, share, delay)

    @property
    def _rom_shape(self) -> tuple[int, int]:
        """The bits of the weights of one step, and the steps until they repeat."""
        op = self.op
        words = op.terms // op.simd * self.output.shape[-1] // op.pe
        return op.pe * op.simd * op.weight_type.bits, words

    @cached_property
    def _row_words(self) -> int:
        """A deep pipeline lays words side by side, so that no block is deeper than it can be.

        The blocks of every family have the same shapes.
        """
        if self.pipelining != Pipelining.DEEP or self.op.ram_style not in ("auto", "block"):
            return 1
        return block_layout(DEFAULT_DEVICE, *self._rom_shape)[1]

    @property
    def pipeline(self) -> Pipeline:
        """The sums, the activation and the queue."""
        activation = self.activation.latency if self.activation else 0
        return Pipeline(self.products.latency + activation + 1, self.products.steps)

    def check(self) -> None:
        op = self.op
        if len(op.in_streams) > 1:
            raise self.refusal("its weights are a stream", "make them constants")
        self.products.check()
        if op.counts_matches and (op.in_type.bits, op.weight_type.bits) != (1, 1):
            raise self.refusal(
                f"it counts matches between {op.in_type} inputs and {op.weight_type} weights",
                "set binaryXnorMode to 0, or use types of one bit",
            )
        if activation := self.activation:
            activation.check()

    def _tiles(self) -> Array:
        """The weights of each cycle, in the order of use. A row has the terms of PE 0 first."""
        op = self.op
        blocks = op.matrix(self.weights).reshape(op.terms // op.simd, op.simd, -1, op.pe)
        return blocks.transpose(2, 0, 3, 1).reshape(-1, op.pe * op.simd)

    def sized_kernel(self, sizes: dict[str, int]) -> Kernel:
        op = self.op
        types = {
            "Input": element(op.in_type),
            "Weight": element(op.weight_type),
            "Accumulator": element(self.accumulator),
            "Output": element(op.out_type),
            "Multiplier": "Xnor" if op.counts_matches else MULTIPLIERS[op.res_type],
        }
        weights = Rom("weights", self._tiles(), op.weight_type, STORAGE[op.ram_style])
        kernel, activation = Kernel(sizes, types, (weights,)), self.activation
        style = self.setting(self.constants["thresholds"].style)
        return activation.added_to(kernel, style) if activation else kernel

    def rom_widths(self) -> dict[str, int]:
        widths = {"weights": row_bits(self.op.pe * self.op.simd, self.op.weight_type)}
        if activation := self.activation:
            widths |= activation.rom_widths()
        return widths

    def sized_parameters(self, sizes: dict[str, int]) -> Parameters:
        op, activation = self.op, self.activation
        plain = {"THRESHOLD_SETS": 0, "OUT_BITS": op.out_type.bits}
        return {
            **sizes,
            **self.products.parameters(),
            "XNOR": op.counts_matches,
            "ACC_BITS": self.accumulator.bits,
            "ACC_SIGNED": is_twos_complement(self.accumulator),
            "QUEUE": self.pipeline.slots,
            "ROW_WORDS": self._row_words,
            "RAM_STYLE": op.ram_style,
            "WEIGHTS": memory_path(self.layer, "weights"),
            **(activation.parameters() if activation else plain),
        }

    def memory_files(self) -> dict[str, bytes]:
        op, activation = self.op, self.activation
        tiles = self._tiles()
        # The last line is filled up with the first words again, which are never read.
        tiles = np.concatenate([tiles, tiles[: -len(tiles) % self._row_words]])
        weights = memory_file(tiles, op.weight_type, op.pe * op.simd * self._row_words)
        thresholds = activation.memory_files() if activation else {}
        return {memory_path(self.layer, "weights"): weights, **thresholds}

    def cost(self, device: Device) -> Resources:
        """The products, their sums and their weights, behind a register for the operands."""
        op, pipeline = self.op, self.pipeline
        total = self.products.cost(device) + queue(device, self.output.width, pipeline.slots)
        total += weight_rom(device, *self._rom_shape, self._row_words, op.ram_style)
        if activation := self.activation:
            total += activation.cost(device, "auto")
        return total

    def counts(self) -> dict[str, int]:
        op, weights = self.op, self.weights.size
        narrow, wide = sorted((op.in_type.bits, op.weight_type.bits))
        counts = {
            f"op_mac_{narrow}bx{wide}b": weights * vector_count(self.output),
            f"param_weight_{op.weight_type.bits}b": weights,
        }
        if op.has_thresholds:
            counts[f"param_threshold_{op.acc_type.bits}b"] = self.thresholds.size
        return counts

    def widths(self, result: Range) -> Widths:
        op, sums = self.op, (result.min, result.max)
        if len(op.in_streams) > 1 or not (op.in_type.is_integer and op.weight_type.is_integer):
            return Widths()
        attrs, constants = {"accDataType": narrowest(op.acc_type, *sums).name}, {}
        if not op.counts_matches:
            extremes = float(self.weights.min()), float(self.weights.max())
            datatype = narrowest(op.weight_type, *extremes)
            attrs["weightDataType"], constants["weights"] = datatype.name, (self.weights, datatype)
        if op.has_thresholds:
            constants["thresholds"] = self._search.clipped(*sums)
        elif not op.has_activation:
            attrs["outputDataType"] = narrowest(op.out_type, *sums).name
        return Widths(attrs, constants)
