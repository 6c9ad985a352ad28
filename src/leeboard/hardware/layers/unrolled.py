"""Matrix units and activations that take a whole vector in a cycle, built with no memories.

Such a layer keeps its kind's C++. Its Verilog, its schedule and its cost are those of its `Logic`.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.activation import Activation
from leeboard.hardware.layers.mvau import MvauSpec
from leeboard.hardware.layers.requant import RequantSpec
from leeboard.hardware.layers.requantising import Requantising
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.layers.thresholding import ThresholdingSpec
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.hardware.unrolled.cost import logic_cost
from leeboard.hardware.unrolled.logic import Logic, Product, Search, digit_counts

# The attributes that give the levels of logic in a cycle, and say that no queue ends the layer.
LOGIC_LEVELS, CHAINED = "logic_levels", "chained"
# Each output bit doubles the tables of a search, which are made of LUTs.
_MOST_SEARCHED_BITS = 8


class UnrolledSpec(LayerSpec[Any]):
    """One beat is sent for each that is read."""

    @property
    @abstractmethod
    def _activation(self) -> Activation | Requantising | None: ...

    @property
    def _product(self) -> Product | None:
        return None

    @property
    def _element(self) -> Datatype:
        return self.input.datatype

    @property
    def _is_whole(self) -> bool:
        """Whether it is folded so that a beat always meets the same constants."""
        return bool(self.op.cycles == 1)

    @property
    def applies(self) -> bool:
        """A layer that is folded otherwise, or asks for blocks of memory, is built as usual."""
        styles = {self.setting(constant.style) for constant in self.constants.values()}
        if not self._is_whole or not styles.isdisjoint(("block", "ultra")):
            return False
        found = self._activation
        return not isinstance(found, Activation) or found.out.bits <= _MOST_SEARCHED_BITS

    def check(self) -> None:
        super().check()  # type: ignore[safe-super]
        levels = self.op.node.attrs[LOGIC_LEVELS]
        if type(levels) is not int or levels < 1:
            raise self.refusal(f"{LOGIC_LEVELS} is {levels!r}", "give a whole number, 1 or more")

    @cached_property
    def logic(self) -> Logic:
        found, read, sent = self._activation, self.input, self.output
        function = found.function if isinstance(found, Requantising) else None
        search = Search(*found.order_keys()) if isinstance(found, Activation) else None
        levels = self.op.node.attrs[LOGIC_LEVELS]
        activation, product = search or function, self._product
        return Logic(
            self._element, read.lanes, product, activation, sent.datatype, sent.lanes, levels
        )

    @property
    def _slots(self) -> int:
        return 0 if self.op.node.attrs.get(CHAINED) else Pipeline(self.logic.latency).slots

    def modules(self) -> list[str]:
        return ["leeboard_unrolled", *self.logic.modules]

    def parameters(self) -> Parameters:
        return {"WIDTH": self.output.width, "STAGES": self.logic.latency, "QUEUE": self._slots}

    def memory_files(self) -> dict[str, bytes]:
        return {}

    def schedule(self) -> Schedule:
        latency, beats = self.logic.latency, indices(self.input.beats)
        if self._slots:
            return Pipeline(latency).schedule(len(beats))
        waits = Wait(1, beats, 0, beats, latency), Wait(0, beats, 1, beats - latency, 0)
        return Schedule((len(beats),) * 2, waits)

    def cost(self, device: Device) -> Resources:
        return logic_cost(device, self.logic, self._slots)


class UnrolledMvauSpec(UnrolledSpec, MvauSpec):
    """All PE sums of all SIMD terms, unless DSPs are asked for."""

    @property
    def _activation(self) -> Activation | Requantising | None:
        return self.activation

    @property
    def _is_whole(self) -> bool:
        op = self.op
        is_signed_match = op.counts_matches and is_twos_complement(op.in_type)
        is_whole = (op.pe, op.simd) == (op.height, op.width) and len(op.in_streams) == 1
        return is_whole and op.res_type != "dsp" and not is_signed_match

    @property
    def _element(self) -> Datatype:
        return named_datatype("BINARY") if self.op.counts_matches else self.op.in_type

    @property
    def _product(self) -> Product:
        return self.remembered(1, self._make_product, "product", self.op.counts_matches)

    def _make_product(self) -> Product:
        """A match of a bit with a weight is that bit, or one less that bit."""
        matrix = self.weights.reshape(self.op.width, -1)
        constants = np.zeros(self.op.height, np.int64)
        if self.op.counts_matches:
            matrix, constants = np.where(matrix > 0, 1, -1), (matrix <= 0).sum(axis=0)
        return Product(matrix, constants, digit_counts(matrix).sum(axis=0))


class UnrolledThresholdingSpec(UnrolledSpec, ThresholdingSpec):
    """Where a frame is one beat."""

    @property
    def _activation(self) -> Activation | Requantising:
        return self.activation


class UnrolledRequantSpec(UnrolledSpec, RequantSpec):
    """Where a frame is one beat."""

    @property
    def _activation(self) -> Requantising:
        return self.activation


UNROLLED: dict[type[LayerSpec[Any]], type[UnrolledSpec]] = {
    MvauSpec: UnrolledMvauSpec,
    ThresholdingSpec: UnrolledThresholdingSpec,
    RequantSpec: UnrolledRequantSpec,
}
