"""The Verilog of an unrolled layer: a line for each small module, and registers between stages.

Every sum is kept unsigned, at an offset that one last adder takes out. So no sign is ever
extended, and an adder takes LUTs only where both its operands have bits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leeboard.hardware.unrolled.adders import Adder, AdderNetwork


class Signal(NamedTuple):
    """It is ready once `steps` of the layer's logic are done, within the `stage` of the last."""

    name: str
    bits: int
    steps: int = 0
    stage: int = 0


class Sum(NamedTuple):
    """A signal that holds `sign * value + offset`. The value is a sum of `factors` times the
    unsigned inputs of those numbers, none of which exceeds `most`.
    """

    signal: Signal
    factors: Mapping[int, int]
    most: int
    sign: int = 1
    offset: int = 0

    @property
    def limits(self) -> tuple[int, int]:
        """Of the value."""
        low = sum(each for each in self.factors.values() if each < 0)
        return low * self.most, (sum(self.factors.values()) - low) * self.most


@dataclass
class Tally:
    """Of a netlist's adders, the places that need a gate and all the places of their carry chains;
    and the bits of its registers.
    """

    gates: float = 0
    chain_bits: float = 0
    registers: float = 0


class Netlist:
    """`stages` gives the stage of the pipeline in which each step of the logic is done."""

    def __init__(self, stages: Sequence[int]) -> None:
        self.stages = stages
        self.lines: list[str] = []
        self.tally = Tally()
        self._registers: dict[tuple[str, int], Signal] = {}

    def wire(self, name: str, bits: int, value: str) -> Signal:
        self.lines.append(f"wire [{bits - 1}:0] {name} = {value};")
        return Signal(name, bits)

    def cell(
        self,
        kind: str,
        parameters: Sequence[int | str],
        inputs: Sequence[Signal],
        bits: int,
        step: int | None = None,
    ) -> Signal:
        """An instance of `leeboard_<kind>`, in the given step or else as early as can be."""
        step = max(each.steps for each in inputs) if step is None else step
        ports = [self.delayed(each, self.stages[step]).name for each in inputs]
        name, settings = f"s{len(self.lines)}", ", ".join(map(str, parameters))
        self.lines.append(
            f"wire [{bits - 1}:0] {name};  "
            f"leeboard_{kind} #({settings}) {name}_cell ({', '.join(ports)}, {name});"
        )
        return Signal(name, bits, step + 1, self.stages[step])

    def delayed(self, signal: Signal, stage: int) -> Signal:
        """All readers of a signal share its registers."""
        if stage == signal.stage:
            return signal
        if (signal.name, stage) not in self._registers:
            before, name = self.delayed(signal, stage - 1), f"{signal.name}_{stage}"
            self.lines.append(
                f"reg  [{signal.bits - 1}:0] {name};  "
                f"always @(posedge clk) if (enable[{stage - 1}]) {name} <= {before.name};"
            )
            self.tally.registers += signal.bits
            self._registers[signal.name, stage] = signal._replace(name=name, stage=stage)
        return self._registers[signal.name, stage]

    def sums(self, network: AdderNetwork, inputs: Sequence[Sum]) -> list[Sum]:
        """Each node of a network."""
        nodes = list(inputs)
        for adder in network.adders:
            nodes.append(self._add(nodes[adder.low], nodes[adder.high], adder))
        return nodes

    def _add(self, low: Sum, high: Sum, adder: Adder) -> Sum:
        """A difference can negate either operand. That costs a LUT where the other has no bit."""
        factors, shift = dict(low.factors), adder.shift
        for number, factor in high.factors.items():
            factors[number] = factors.get(number, 0) + (adder.sign * factor << shift)
        exact = low._replace(factors=factors)
        least, most = exact.limits
        low_bits, high_bits = low.signal.bits, high.signal.bits
        above = high_bits + shift - low_bits
        # Each way has the operand that is negated, its lone bits, the sum's sign and its offset.
        ways = [(0, 0, low.sign, low.offset + (high.offset << shift))]
        if low.sign * high.sign != adder.sign:
            negated_low = 2**low_bits - 1 - low.offset + (high.offset + 1 << shift)
            negated_high = low.offset + (2**high_bits - high.offset << shift)
            ways = [
                (1, shift + max(-above, 0), -low.sign, negated_low),
                (2, max(above, 0), low.sign, negated_high),
            ]
        choices = []
        for negated, lone, sign, offset in ways:
            bits = max((max(sign * least, sign * most) + offset).bit_length(), 1)
            choices.append((2 * bits + lone, bits, lone, negated, sign, offset))
        _, bits, lone, negated, sign, offset = min(choices)
        self.tally.gates += max(min(low_bits - shift, high_bits), 0) + lone
        self.tally.chain_bits += bits - shift + (bits - shift) % 2
        parameters = low_bits, high_bits, shift, negated, bits
        signal = self.cell("shift_add", parameters, (low.signal, high.signal), bits)
        return exact._replace(signal=signal, sign=sign, offset=offset)


def sized(value: int, bits: int) -> str:
    """A literal of so many bits, in two's complement."""
    return f"{bits}'h{value % (1 << bits):x}"
