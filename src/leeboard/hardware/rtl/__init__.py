"""Our Verilog: writing it, stitching it into one module, and simulating it."""

from leeboard.hardware.rtl.deadlock import Deadlock
from leeboard.hardware.rtl.modules import layer_sources
from leeboard.hardware.rtl.simulation import Simulation, simulate
from leeboard.hardware.rtl.stitch import top_sources

__all__ = ["Deadlock", "Simulation", "layer_sources", "simulate", "top_sources"]
