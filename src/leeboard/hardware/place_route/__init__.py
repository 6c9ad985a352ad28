"""From Verilog to a placed and routed ECP5 design and its bitstream, with open tools."""

from leeboard.hardware.place_route.bare import place_bare_design
from leeboard.hardware.place_route.flow import DoesNotFitError, Placement, place_and_route

__all__ = ["DoesNotFitError", "Placement", "place_and_route", "place_bare_design"]
