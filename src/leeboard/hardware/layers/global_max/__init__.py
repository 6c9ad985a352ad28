"""The maximum of each channel over an image."""

from leeboard.hardware.layers import global_pool
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.ops.own.global_max import StreamingMaximum


class GlobalMaxSpec(global_pool.GlobalPoolSpec):
    """A global pool whose lanes compare, at about the cost of adding."""

    op_class = StreamingMaximum

    def parameters(self) -> Parameters:
        op = self.op
        return {
            "PE": op.pe,
            "FOLDS": op.channels // op.pe,
            "PIXELS": op.pixels,
            "BITS": op.in_type.bits,
            "SIGNED": is_twos_complement(op.in_type),
            "QUEUE": self.pipeline.slots,
        }
