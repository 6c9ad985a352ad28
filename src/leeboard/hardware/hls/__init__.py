"""The accelerator as HLS C++: generating its sources, and simulating them."""

from leeboard.hardware.hls.codegen import layer_sources
from leeboard.hardware.hls.faults import Fault
from leeboard.hardware.hls.simulator import Simulation, simulate
from leeboard.hardware.hls.stitch import top_sources

__all__ = ["Fault", "Simulation", "layer_sources", "simulate", "top_sources"]
