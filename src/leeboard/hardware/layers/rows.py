"""What softmax and normalisation share: a row leaves a fixed time after its last beat has come."""

from abc import abstractmethod
from typing import TypeVar

from leeboard.hardware.costs import ceil_div, counter, pointer, queue, ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.requantising import MOST_SUM_BITS
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import element, fold_count, vector_count
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.own.rows import RowLayer

RowT = TypeVar("RowT", bound=RowLayer)
_MOST_BITS = 52


class RowSpec(LayerSpec[RowT]):
    """Each beat takes a slot of the queue as it comes, so nothing within ever stalls."""

    styles = ("rtl", "hls")

    @property
    @abstractmethod
    def latency(self) -> int:
        """The cycles from the last beat of a row to its first result."""

    @property
    @abstractmethod
    def number_bits(self) -> int:
        """The width that holds every value within its kernel."""

    @property
    def beats(self) -> int:
        return fold_count(self.input)

    @property
    def levels(self) -> int:
        """Of the tree that joins the lanes."""
        return (self.op.simd - 1).bit_length()

    @property
    def product_cycles(self) -> int:
        return 4 if self.pipelining == Pipelining.DEEP else 3

    @property
    def slots(self) -> int:
        return self.beats + self.latency

    def check(self) -> None:
        read, sent = self.input.datatype, self.output.datatype
        self.require_integers(read)
        too_wide = max(read.bits, sent.bits) > _MOST_BITS or self.number_bits > MOST_SUM_BITS
        if read.is_bipolar or too_wide:
            raise self.refusal(
                f"it would need {self.number_bits} bits to make {sent} of {read}",
                "use a narrower INT or UINT type for its input",
            )

    def sizes(self) -> tuple[dict[str, int], dict[str, str]]:
        """The constants and the types that both kernels have."""
        rows = {"ROWS": vector_count(self.input), "BEATS": self.beats, "SIMD": self.op.simd}
        types = {"Input": element(self.input.datatype), "Output": element(self.output.datatype)}
        return rows | {"NUMBER_BITS": self.number_bits}, types

    def ports(self) -> Parameters:
        """The parameters that both modules have."""
        return {
            "SIMD": self.op.simd,
            "BEATS": self.beats,
            "IN_BITS": self.input.datatype.bits,
            "IN_SIGNED": is_twos_complement(self.input.datatype),
            "OUT_BITS": self.output.datatype.bits,
            "PRODUCT_CYCLES": self.product_cycles,
            "QUEUE": self.slots,
            "RAM_STYLE": self.op.ram_style,
        }

    def schedule(self) -> Schedule:
        beats = indices(self.input.beats)
        firsts = beats[:: self.beats]
        waits = (
            Wait(1, firsts, 0, firsts + self.beats - 1, self.latency),
            Wait(0, beats, 1, beats - self.slots, 1),
        )
        return Schedule((len(beats), len(beats)), waits)

    def queue_cost(self, device: Device) -> Resources:
        return queue(device, self.output.width, self.slots) + counter(self.beats) * 2

    def total_cost(self, bits: int) -> Resources:
        """`leeboard_row_total`."""
        return Resources(bits, bits) * self.op.simd + counter(self.beats)

    def buffer_cost(self, device: Device, bits: int, waited: int, statistic: int) -> Resources:
        """`leeboard_row_buffer`, for elements that wait so many cycles for their statistic."""
        width, words = bits * self.op.simd, self.beats + self.levels + waited + 1
        memory = ram(device, width, words, self.op.ram_style) + pointer(words) * 2
        return memory + counter(self.beats) + Resources(2, width + 2 * statistic)

    def recurrence_cost(self, steps: int, operand_bits: int, rest_bits: int) -> Resources:
        """`leeboard_recurrence`. A stage that takes several steps chooses between two states."""
        state = operand_bits + rest_bits + steps // 2
        stage = Resources(2 * rest_bits + (state if self.beats > 1 else 0), state)
        return stage * ceil_div(steps, self.beats) + Resources(0, steps)
