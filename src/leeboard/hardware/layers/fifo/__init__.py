"""A first-in, first-out buffer."""

from leeboard.hardware.costs import pointer, ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.plumbing import Fifo

# Up to this depth LUT RAM is the cheaper, unless `ram_style` says otherwise.
_SHALLOW = 64


class FifoSpec(LayerSpec[Fifo]):
    """Beat k leaves no earlier than it came, and comes after beat k - depth has left.

    An empty FIFO passes a beat straight through, so one slot keeps the full rate, and a deeper
    FIFO is never slower than a shallower one or than a wire.
    """

    op_class = Fifo
    styles = ("rtl",)
    input_attributes = ("dataType",)

    @property
    def _is_clocked(self) -> bool:
        style = self.op.ram_style
        return self.op.depth > _SHALLOW if style == "auto" else style != "distributed"

    def check(self) -> None:
        if self.op.depth < 0:
            raise self.refusal(f"its depth is {self.op.depth}", "give it a depth of 0 or more")

    def kernel(self) -> Kernel:
        return Kernel({"BEATS": self.input.beats})

    def parameters(self) -> Parameters:
        return {
            "WIDTH": self.input.width,
            "DEPTH": self.op.depth,
            "CLOCKED": self._is_clocked,
            "RAM_STYLE": self.op.ram_style,
        }

    def schedule(self) -> Schedule:
        """At depth 0 the two ports are one wire, and each waits for the other with no delay."""
        beats, depth = indices(self.input.beats), self.op.depth
        waits = (
            Wait(1, beats, 0, beats, 0),
            Wait(0, beats, 1, beats - depth, 1 if depth else 0),
        )
        return Schedule((len(beats), len(beats)), waits)

    def cost(self, device: Device) -> Resources:
        """A memory with two pointers, and a path around it."""
        width, depth, clocked = self.input.width, self.op.depth, self._is_clocked
        if depth < 1:
            return Resources()
        bits = depth.bit_length()
        bypass = Resources(2 * width + bits, 2 * width + 1) if clocked else Resources(width)
        control = pointer(depth) * 2 + Resources(2 * bits + 3, bits)
        return ram(device, width, depth, self.op.ram_style, clocked=clocked) + bypass + control
