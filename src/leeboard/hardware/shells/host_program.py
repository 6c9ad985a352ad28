"""Turning the host's nodes into the driver's steps: numpy's if they can be, or onnxruntime's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, dtype_of
from leeboard.graph.frozen import (
    UNKNOWN,
    Declaration,
    FrozenGraph,
    FrozenModel,
    FrozenNode,
    TensorType,
)
from leeboard.graph.to_proto import model_proto
from leeboard.numerics.executor import Executor
from leeboard.ops.catalogue import has, kind
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import BipolarQuant, Quant, Trunc, as_float, integer_limits
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait
from leeboard.support.errors import LeeboardError

_IN_NUMPY = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Min": "minimum",
    "Max": "maximum",
    "Neg": "negative",
    "Abs": "absolute",
    "Floor": "floor",
    "Ceil": "ceil",
    "Round": "rint",
    "Sign": "sign",
    "GreaterOrEqual": "greater_equal",
    "Where": "where",
}
_PLAIN_ROUNDING = {
    "ROUND": "rint",
    "HALF_EVEN": "rint",
    "CEIL": "ceil",
    "FLOOR": "floor",
    "DOWN": "trunc",
}
# The modes that round a magnitude: what is added to it, and how it is then rounded.
_MAGNITUDE_ROUNDING = {"UP": (0.0, "ceil"), "HALF_UP": (0.5, "floor"), "HALF_DOWN": (-0.5, "ceil")}

# The newest that every supported onnxruntime reads.
_NEWEST_IR = 10

Operand = str | Array


class UnsupportedHostNodeError(LeeboardError):
    """Neither numpy nor onnxruntime can run a node of the host's."""


class HostProgram:
    """Collects steps, with the `constants` and the `models` that they name.

    `example` has every tensor of `parent` for one sample, and gives the shapes, the types and what
    is constant. A tensor that varies has a key in `keys`, so a model's names stay out of files.
    """

    def __init__(self, parent: FrozenModel, example: Mapping[str, Array]) -> None:
        self._parent, self._example = parent, example
        self._executor = Executor(parent)
        self._steps: list[dict[str, Any]] = []
        self._count = 0
        self.keys: dict[str, str] = {}
        self.constants: dict[str, Array] = {}
        self.models: dict[str, bytes] = {}

    def new_key(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def key_of(self, tensor: str) -> str:
        return self._operand(self._value(tensor))

    def take_steps(self) -> list[dict[str, Any]]:
        steps, self._steps = self._steps, []
        return steps

    def step(self, op: str, *operands: Operand, **attrs: Any) -> str:
        """Add a step, and return the key of its result."""
        inputs, key = list(map(self._operand, operands)), self.new_key()
        self._steps.append({"op": op, "inputs": inputs, "outputs": [key], **attrs})
        return key

    def add(self, node: FrozenNode) -> None:
        varying = [name for name in dict.fromkeys(node.reads) if name in self.keys]
        if not varying or has(node, Trait.READS_SHAPE):
            return
        outputs = [name for name in node.outputs if name]
        is_first_alone = varying == [node.inputs[0]] and node.inputs[0] not in node.inputs[1:]
        keys = self._moved(node, outputs) if is_first_alone else None
        if keys is None and len(outputs) == 1:
            key = self._computed(node) or (self._quantised(node) if is_first_alone else None)
            keys = [key] if key else None
        self.keys.update(zip(outputs, keys or self._in_onnxruntime(node, varying, outputs)))

    def _value(self, tensor: str) -> Operand:
        return self.keys[tensor] if tensor in self.keys else np.asarray(self._example[tensor])

    def _operand(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        self.constants[key := f"c{len(self.constants)}"] = np.asarray(value)
        return key

    def _moved(self, node: FrozenNode, outputs: Sequence[str]) -> list[str] | None:
        data, example = self.keys[node.inputs[0]], self._example[node.inputs[0]]
        if has(node, Trait.RESHAPES | Trait.COPIES):
            return [self.step("reshape", data, shape=self._example[n].shape) for n in outputs]
        if kind(node) == "Transpose":
            axes = node.attrs.get("perm") or range(example.ndim)[::-1]
            return [self.step("transpose", data, axes=list(axes))]
        if not has(node, Trait.SELECTS):
            return None
        places = np.arange(example.size, dtype=np.float64).reshape(example.shape)
        picked = self._executor.compute(node, {**self._example, node.inputs[0]: places})
        return [self.step("take", data, picked[name].astype(np.int64)) for name in outputs]

    def _computed(self, node: FrozenNode) -> str | None:
        name, result = kind(node), self._example[node.outputs[0]]
        operands = [self._value(each) for each in node.inputs if each]
        # ONNX's division of integers rounds towards zero, and numpy has no such function.
        if name in _IN_NUMPY and (name != "Div" or result.dtype.kind == "f"):
            if name not in ("Min", "Max"):
                return self.step(_IN_NUMPY[name], *operands)
            for operand in operands[1:]:
                operands[0] = self.step(_IN_NUMPY[name], operands[0], operand)
            return self._operand(operands[0])
        if name == "Cast":
            return self.step("cast", operands[0], dtype=result.dtype.name)
        if name == "Relu":
            return self.step("maximum", operands[0], np.zeros((), result.dtype))
        if name == "Concat":
            return self.step("concatenate", *operands, axis=node.attrs["axis"] % result.ndim)
        if name != "Clip":
            return None
        data = operands[0]
        for op, side, tensor in zip(
            ("maximum", "minimum"), ("min", "max"), (*node.inputs[1:], "", "")
        ):
            if tensor or side in node.attrs:
                limit = self._value(tensor) if tensor else np.array(node.attrs[side], result.dtype)
                data = self.step(op, data, limit)
        return self._operand(data)

    def _quantised(self, node: FrozenNode) -> str | None:
        op = custom_op(node)
        if not isinstance(op, Quant | BipolarQuant | Trunc | MultiThreshold):
            return None
        example, *given = (np.asarray(self._example[name]) for name in node.inputs)
        dtype = example.dtype if isinstance(op, MultiThreshold) else as_float(example).dtype
        data = self.step("cast", self.keys[node.inputs[0]], dtype=dtype.name)
        one, mode = np.ones((), dtype), str(node.attrs.get("rounding_mode", "")).upper()
        if isinstance(op, MultiThreshold):
            axis, axes = op.channel_axis(example.ndim), range(example.ndim)
            last = [*(each for each in axes if each != axis), axis]
            counts = self.step(
                "count_thresholds", self.step("transpose", data, axes=last), given[0]
            )
            counts = self.step("transpose", counts, axes=np.argsort(last).tolist())
            scaled = self.step("multiply", counts, one * dtype.type(op.out_scale))
            return self.step("add", scaled, one * dtype.type(op.out_bias))
        if isinstance(op, BipolarQuant):
            levels = self._signs(data, one)
        else:
            zero_point = given[1].astype(dtype)
            scaled = self.step("add", self.step("divide", data, given[0]), zero_point)
            if isinstance(op, Trunc):
                levels = self._truncated(op, scaled, given, mode or "FLOOR", one)
            else:
                limits = integer_limits(given[2], op.signed, op.narrow)
                levels = self._rounded(self._clipped(scaled, limits, one), mode or "ROUND", one)
                if op.signed and np.any(given[2] == 1):
                    levels = self.step("where", given[2] == 1, self._signs(scaled, one), levels)
                levels = self.step("subtract", levels, zero_point)
        result = self.step("multiply", levels, op.step([example, *given]))
        return self.step(
            "reshape", self.step("cast", result, dtype=dtype.name), shape=example.shape
        )

    def _truncated(
        self, op: Trunc, scaled: str, given: Sequence[Array], mode: str, one: Array
    ) -> str:
        scale, zero_point, in_bits = given[:3]
        whole = self.step("rint", scaled)
        if len(given) == 4:
            kept = self.step("divide", whole, np.asarray(2.0 ** (in_bits - given[3]), one.dtype))
            return self.step("subtract", self._rounded(kept, mode, one), zero_point)
        dropped = np.asarray(2 ** np.rint(np.log2(given[3] / scale)), one.dtype)
        limits = integer_limits(given[4], op.signed, op.narrow)
        kept = self._clipped(self.step("divide", whole, dropped), limits, one)
        return self.step("subtract", self._rounded(kept, mode, one), zero_point / dropped)

    def _signs(self, data: str, one: Array) -> str:
        return self.step("where", self.step("greater_equal", data, one - one), one, -one)

    def _clipped(self, data: str, limits: tuple[Array, Array], one: Array) -> str:
        low, high = (np.asarray(limit, one.dtype) for limit in limits)
        return self.step("minimum", self.step("maximum", data, low), high)

    def _rounded(self, data: str, mode: str, one: Array) -> str:
        if mode in _PLAIN_ROUNDING:
            return self.step(_PLAIN_ROUNDING[mode], data)
        offset, rounding = _MAGNITUDE_ROUNDING[mode]
        size = self.step("add", self.step("absolute", data), np.asarray(offset, one.dtype))
        return self.step("multiply", self.step("sign", data), self.step(rounding, size))

    def _in_onnxruntime(
        self, node: FrozenNode, varying: Sequence[str], outputs: Sequence[str]
    ) -> list[str]:
        if custom_op(node) is not None:
            raise UnsupportedHostNodeError(
                f"the host's node {node.label} is a {node.op_type}, which neither numpy nor "
                "onnxruntime has",
                "write it with standard ONNX ops, or run it yourself around the driver",
            )
        arrays = {name: np.asarray(self._example[name]) for name in node.reads}
        graph = FrozenGraph(
            (node,),
            tuple(Declaration(name, TensorType(dtype_of(arrays[name]))) for name in varying),
            tuple(Declaration(name, UNKNOWN) for name in outputs),
            initializers=tuple((n, Constant(a)) for n, a in arrays.items() if n not in varying),
        )
        model = replace(
            self._parent, graph=graph, ir_version=min(self._parent.ir_version, _NEWEST_IR)
        )
        self.models[file := f"host_{len(self.models)}.onnx"] = model_proto(
            model
        ).SerializeToString()
        inputs, keys = [self.keys[name] for name in varying], [self.new_key() for _ in outputs]
        label = f"{node.label} ({node.op_type})"
        self._steps.append(
            {"op": "onnx", "inputs": inputs, "outputs": keys, "model": file, "node": label}
        )
        return keys
