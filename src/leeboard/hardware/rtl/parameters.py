"""The parameters of a layer's Verilog module, and how they are spelt."""

from collections.abc import Mapping

from leeboard.graph.datatypes import Datatype
from leeboard.hardware.design import Layer
from leeboard.support.errors import LeeboardError, suggest

Value = bool | int | str | tuple[int, ...]
Parameters = Mapping[str, Value]

_RAM_STYLES = ("auto", "block", "distributed", "ultra")


def literal(value: Value) -> str:
    """A tuple becomes a packed vector with its first entry lowest."""
    if isinstance(value, tuple):
        entries = (literal(v) if isinstance(v, bool) else f"32'd{v}" for v in reversed(value))
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, bool):
        return f"1'b{value:d}"
    return f'"{value}"' if isinstance(value, str) else str(value)


def require_buildable(layer: Layer) -> None:
    """What every kind of layer needs: whole beats of elements that can be packed."""
    op = layer.op
    layer.require_legal_folding()
    for element in (stream.datatype for stream in (*op.in_streams, *op.out_streams)):
        if element.name != "FLOAT32" and not (element.is_integer and element.bits <= 64):
            remedy = "use integers of at most 64 bits, or FLOAT32"
            raise unsupported(layer, f"it has a stream of {element}", remedy)


def is_twos_complement(element: Datatype) -> bool:
    return element.signed and element.is_integer and not element.is_bipolar


def number(layer: Layer, prefix: str, element: Datatype) -> Parameters:
    """How to read an element that is added or multiplied."""
    if not element.is_integer:
        raise unsupported(layer, f"it computes with {element} elements", "quantise them")
    return {
        f"{prefix}_BITS": element.bits,
        f"{prefix}_SIGNED": is_twos_complement(element),
        f"{prefix}_BIPOLAR": element.is_bipolar,
    }


def ordered(element: Datatype) -> Parameters:
    """How to read an input element that is only compared."""
    return {
        "IN_BITS": element.bits,
        "IN_SIGNED": is_twos_complement(element),
        "IN_FLOAT": not element.is_integer,
    }


def ram_style(layer: Layer) -> str:
    return choice(layer, "ram_style", layer.op.ram_style, _RAM_STYLES)


def choice(layer: Layer, attribute: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise unsupported(layer, f"{attribute} is {value!r}", suggest(value, choices))
    return value


def unsupported(layer: Layer, problem: str, remedy: str) -> LeeboardError:
    return LeeboardError(f"cannot write Verilog for {layer.name}: {problem}", remedy)
