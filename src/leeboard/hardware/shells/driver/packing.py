"""In a build's copy of the driver, this file is `hardware/host.py` itself."""

from leeboard.hardware.host import pack, unpack

__all__ = ["pack", "unpack"]
