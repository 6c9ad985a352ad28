"""The parameters of a layer's Verilog module, and how they are spelt."""

from collections.abc import Mapping

from leeboard.graph.datatypes import Datatype

Value = bool | int | str | tuple[int, ...]
Parameters = Mapping[str, Value]


def literal(value: Value) -> str:
    """A tuple becomes a packed vector with its first entry lowest."""
    if isinstance(value, tuple):
        entries = (literal(v) if isinstance(v, bool) else f"32'd{v}" for v in reversed(value))
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, bool):
        return f"1'b{value:d}"
    return f'"{value}"' if isinstance(value, str) else str(value)


def is_twos_complement(element: Datatype) -> bool:
    return element.signed and element.is_integer and not element.is_bipolar


def number(prefix: str, element: Datatype) -> Parameters:
    """How to read an element that is added or multiplied."""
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
