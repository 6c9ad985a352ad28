"""Whether one node keeps one limit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import onnx

from leeboard.graph.frozen import FrozenNode, Shape, format_shape
from leeboard.invariants.scope import Scope
from leeboard.invariants.targets.target import Limit
from leeboard.invariants.targets.traits import TRAITS, Facts
from leeboard.ops.registry import base_op_type, op_class

# Where each quantiser has its number of bits, counted among its inputs.
_BITS_INPUT = {"Quant": 3, "IntQuant": 3, "Trunc": -1}


class Excess(NamedTuple):
    """`reason` names no tensor or size, and `detail` does. An `unknown` one could not be tested."""

    reason: str
    tensor: str | None = None
    detail: str = ""
    unknown: bool = False


def op_name(node: FrozenNode) -> str:
    """What a target file calls the node's op."""
    if not node.domain or op_class(node.domain, node.op_type):
        return base_op_type(node.op_type)
    return f"{node.domain}.{node.op_type}"


def excesses(limit: Limit, node: FrozenNode, facts: Facts) -> Iterator[Excess]:
    if limit.ops and op_name(node) not in limit.ops:
        return
    if not all(TRAITS[name].holds(node, facts) for name in limit.when):
        return
    for name in limit.requires:
        if not TRAITS[name].holds(node, facts):
            yield Excess(TRAITS[name].lacking)
    scope = facts.scope
    for name, allowed in limit.attributes.items():
        value = _attribute(node, name, scope)
        items = value if isinstance(value, tuple) else () if value is None else (value,)
        if list(items) not in allowed and not all(item in allowed for item in items):
            choices = " or ".join(map(str, allowed))
            yield Excess(f"its {name} must be {choices}", detail=f"it is {value}")
    for name in (*facts.computed(node), *filter(None, node.outputs)):
        yield from _type_excesses(limit, node, name, scope)
        if (shape := scope.type_of(name).shape) is not None:
            detail = f"{name} is {format_shape(shape)}"
            own = replace(limit, static_shapes=False) if name in facts.padded_statically else limit
            for reason, unknown in _shape_excesses(own, shape, _axis(limit, node, scope)):
                yield Excess(reason, name, detail, unknown)
        elif _limits_shapes(limit):
            yield Excess("its shape is not known", name, unknown=True)


def _limits_shapes(limit: Limit) -> bool:
    bounds = limit.min_rank, limit.max_rank, limit.min_dim, limit.max_dim, limit.multiple_of
    return limit.static_shapes or any(bound is not None for bound in bounds)


def _attribute(node: FrozenNode, name: str, scope: Scope) -> object:
    """The attribute's value, or else the default in the op's schema."""
    if name in node.attrs or node.domain:
        return node.attrs.get(name)
    try:
        default = onnx.defs.get_schema(node.op_type, scope.opsets.get("", 1)).attributes[name]
    except (KeyError, onnx.defs.SchemaError):
        return None
    if not default.default_value.type:
        return None
    value = onnx.helper.get_attribute_value(default.default_value)
    return value.decode() if isinstance(value, bytes) else value


def _axis(limit: Limit, node: FrozenNode, scope: Scope) -> int | None:
    axis = _attribute(node, "axis", scope) if limit.axis == "axis" else limit.axis
    if isinstance(axis, int):
        return axis
    return -1 if limit.axis or limit.multiple_of else None


def _type_excesses(limit: Limit, node: FrozenNode, name: str, scope: Scope) -> Iterator[Excess]:
    dtype = scope.type_of(name).dtype
    if limit.dtypes and dtype is None:
        yield Excess("its type is not known", name, unknown=True)
    elif limit.dtypes and dtype not in limit.dtypes:
        yield Excess(f"it runs only on {', '.join(limit.dtypes)}", name, f"{name} is {dtype}")
    if limit.max_bits and (bits := _bits(node, name, scope)) > limit.max_bits:
        reason = f"its integers may have at most {limit.max_bits} bits"
        yield Excess(reason, name, f"{name} has {bits:g}")


def _bits(node: FrozenNode, name: str, scope: Scope) -> float:
    """Of a quantiser, only the output counts: what it reads is wide by nature."""
    if node.op_type not in _BITS_INPUT:
        return datatype.bits if (datatype := scope.stepped_datatype(name)) else 0
    settings = node.inputs[_BITS_INPUT[node.op_type] :] if name in node.outputs else ()
    return bits.high if settings and (bits := scope.summary_of(settings[0])) else 0


def _shape_excesses(limit: Limit, shape: Shape, axis: int | None) -> Iterator[tuple[str, bool]]:
    if limit.min_rank is not None and len(shape) < limit.min_rank:
        yield f"its tensors need at least {limit.min_rank} axes", False
    if limit.max_rank is not None and len(shape) > limit.max_rank:
        yield f"its tensors may have at most {limit.max_rank} axes", False
    for dim in shape[limit.dynamic_batch :] if limit.static_shapes else ():
        if not isinstance(dim, int):
            yield "it needs static shapes", False
    dims = shape if axis is None else shape[axis:][:1] if -len(shape) <= axis else ()
    which = "each axis" if axis is None else f"axis {axis}"
    for dim in dims if limit.min_dim or limit.max_dim or limit.multiple_of else ():
        if not isinstance(dim, int):
            yield f"the length of {which} is limited, and is not known", True
        elif dim < (limit.min_dim or 0):
            yield f"{which} must be at least {limit.min_dim} long", False
        elif dim > (limit.max_dim or dim):
            yield f"{which} may be at most {limit.max_dim} long", False
        elif dim % (limit.multiple_of or 1):
            yield f"{which} must be a multiple of {limit.multiple_of}", False
