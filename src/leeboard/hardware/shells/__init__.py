"""Shells, which put the streaming top on a board without changing it, and their driver."""

from leeboard.hardware.boards import Board, SerialBoard, ZynqBoard
from leeboard.hardware.design import Design
from leeboard.hardware.shells.axi import AxiShell
from leeboard.hardware.shells.shell import Shell
from leeboard.hardware.shells.uart import SerialTiming, UartShell

__all__ = ["AxiShell", "SerialTiming", "Shell", "shell_for"]


def shell_for(design: Design, board: Board, part: str, clock_ns: float, baud_rate: int) -> Shell:
    """The shell that the board decides. It must have one."""
    platform = board.platform
    if isinstance(platform, SerialBoard):
        return UartShell(
            design, board, part, platform, SerialTiming.of(platform, clock_ns, baud_rate)
        )
    assert isinstance(platform, ZynqBoard)
    return AxiShell(design, board, part, platform, clock_ns)
