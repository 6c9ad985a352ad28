"""A pseudo-terminal with a simulated serial shell at its far end, and a line that may be bad."""

import os
import select
import threading
from contextlib import contextmanager

from leeboard.artifacts.network import open_network
from leeboard.hardware.shells.driver import Simulator
from leeboard.hardware.shells.driver.description import read_description
from leeboard.hardware.shells.simulation import build_shell_simulator


def simulator_of(root, cycles_per_bit=Simulator.CYCLES_PER_BIT):
    design = open_network(root, allow_edits=True).design
    program = build_shell_simulator(design, root / "rtl", root / "shell", cycles_per_bit)
    simulator = Simulator(program, root / "rtl")
    simulator.CYCLES_PER_BIT = cycles_per_bit or 0
    return simulator


@contextmanager
def terminal_to(root, outward=bytes, inward=bytes):
    """The name of the device. `outward` and `inward` are what the line does to bytes."""
    shell, (master, slave), stop = simulator_of(root), os.openpty(), threading.Event()
    shell.open(read_description(root / "driver"))

    def carry():
        while not stop.is_set():
            if select.select([master], [], [], 0.005)[0] and (
                sent := outward(os.read(master, 1 << 16))
            ):
                shell.send(sent)
                os.write(master, inward(shell.receive((len(sent) + 8) * shell.byte_seconds)))
            else:
                os.write(master, inward(shell.receive(50 * shell.byte_seconds)))

    thread = threading.Thread(target=carry)
    thread.start()
    try:
        yield os.ttyname(slave)
    finally:
        stop.set()
        thread.join()
        shell.close()
        os.close(master)
        os.close(slave)
