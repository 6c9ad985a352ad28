"""The driver of a Leeboard accelerator. A build copies this package; it needs no Leeboard."""

from .accelerator import Accelerator
from .description import DriverError
from .transports import Pynq, SerialPort, Simulator

__all__ = ["Accelerator", "DriverError", "Pynq", "SerialPort", "Simulator"]
