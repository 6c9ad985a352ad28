"""Counters, queues and line buffers."""

from functools import cache

from leeboard.hardware.costs.memories import address_bits, ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.parts.line_buffer import Scan
from leeboard.hardware.resources import Resources


def counter(count: int) -> Resources:
    bits = address_bits(count - 1) + 1 if count > 1 else 0
    return Resources(bits, bits)


def pointer(words: int) -> Resources:
    bits = address_bits(words)
    return Resources(bits, bits)


@cache
def queue(device: Device, width: int, slots: int) -> Resources:
    """Its slots are pipeline registers, so they do not count as memory."""
    bits = slots.bit_length()
    storage = ram(device, width, slots, clocked=False)._replace(memory_bits=0)
    return storage + pointer(slots) * 2 + Resources(3 * bits + 4, 2 * bits + 1)


def register(device: Device, width: int) -> Resources:
    return queue(device, width, 2)


def turns(beats: list[int]) -> Resources:
    return sum(map(counter, beats), Resources(len(beats) + 1, len(beats)))


def line_buffer(device: Device, width: int, scan: Scan, style: str) -> Resources:
    words = scan.buffer_words()
    address, distance = address_bits(words), address_bits(2 * words + scan.words) + 1
    loops = sum((counter(loop.turns) for loop in (*scan.outer, *scan.inner)), Resources())
    positions = Resources(4 * address + 5 * distance, address + 2 * distance + 4)
    return ram(device, width, words, style) + pointer(words) + loops + positions
