"""Ops that work element by element. Their types are those that onnxruntime has kernels for."""

import numpy as np

from leeboard.graph.dtypes import dtype_code, is_float
from leeboard.search.generate.builder import Builder
from leeboard.search.generate.catalog import maker
from leeboard.search.generate.space import FLOATS, NUMBERS, SIGNED
from leeboard.search.generate.tensor import Tensor
from leeboard.search.generate.values import Sign

SHORT_FLOATS = FLOATS[:2]
_COEFFICIENTS: dict[str, dict[str, tuple[float, ...]]] = {
    "LeakyRelu": {"alpha": (0.25, 0.5, 2.0, -0.5, 0.0, 1.0)},
    "Elu": {"alpha": (1.0, 0.5)},
    "Selu": {"gamma": (1.0, 2.0)},
    "HardSigmoid": {"alpha": (0.25, 0.5), "beta": (0.5, 0.25)},
}


@maker("Identity", weight=2)
@maker("Relu", dtypes=FLOATS, weight=4)
@maker("Neg", dtypes=(*SIGNED, "int8"), weight=2)
@maker("Abs", dtypes=NUMBERS)
@maker("Sign", dtypes=SIGNED, weight=0.4)
@maker("Sigmoid", "Tanh", dtypes=FLOATS)
@maker("Floor", "Ceil", "Round", "Erf", "Softplus", "Sin", dtypes=SHORT_FLOATS, weight=0.25)
@maker(*_COEFFICIENTS, dtypes=SHORT_FLOATS, weight=0.4)
@maker("Not", dtypes=("bool",), weight=0.5)
def unary(g: Builder, op_type: str) -> None:
    x = g.operand()
    options = _COEFFICIENTS.get(op_type, {})
    g.apply(op_type, x, **{key: g.choose(each) for key, each in options.items() if g.chance(0.7)})


@maker("Sqrt", "Log", "Reciprocal", "Exp", dtypes=FLOATS, weight=0.3)
def restricted(g: Builder, op_type: str) -> None:
    """Ops that give NaN or infinity on some inputs get inputs on which they do not."""
    x = g.operand()
    if op_type != "Exp":
        x = _positive(g, x)
    elif (before := g.producer(x)) and before.op_type not in ("Log", "Tanh", "Sigmoid"):
        x = g.apply("Tanh", x)
    g.apply(op_type, x)


@maker("Add", "Mul", dtypes=SIGNED, weight=5)
@maker("Sub", dtypes=SIGNED, weight=2.5)
@maker("Min", "Max", dtypes=SIGNED, weight=0.5)
@maker("Greater", "Less", "GreaterOrEqual", "LessOrEqual", dtypes=SIGNED, weight=0.25)
@maker("Equal", dtypes=("int64", "int32", "bool"), weight=0.25)
@maker("And", "Or", "Xor", dtypes=("bool",), weight=0.25)
def binary(g: Builder, op_type: str) -> None:
    x = g.operand()
    swap = g.chance(0.2)
    other = _second(g, x)
    if other.value is not None and op_type in ("Add", "Mul"):
        swap = swap and "odd-operands" in g.traits
    g.apply(op_type, *((other, x) if swap else (x, other)))


@maker("Add/join", "Mul/join", "Sub/join", dtypes=SIGNED, weight=0.7)
def join(g: Builder, op_type: str) -> None:
    """A residual: the other operand is an earlier tensor, wherever forks are allowed."""
    x = g.operand()
    earlier = [t for t in g.tensors if t.data and t is not x and t.type == x.type]
    other = g.one_of(earlier) if "forks" in g.space.traits else g.peer(x)
    g.apply(op_type, *((other, x) if g.chance(0.5) else (x, other)))


@maker("Div", dtypes=SIGNED, weight=2)
def divide(g: Builder, op_type: str) -> None:
    x = g.operand()
    if g.chance(0.2):
        numerator = _second(g, x)
        g.apply(op_type, numerator, _positive(g, x))
    else:
        g.apply(op_type, x, _broadcast(g, x, "nonzero"))


@maker("Pow", dtypes=FLOATS, weight=0.5)
def power(g: Builder, op_type: str) -> None:
    x, exponent = g.operand(), g.choose((2.0, 1.0, 3.0, 0.5, 0.0, -1.0))
    exponents = np.full(g.broadcast_shape(x, widen=True), exponent, x.dtype)
    if g.chance(0.2):
        exponents.reshape(-1)[1::2] = 1
    g.apply(op_type, _positive(g, x) if exponent in (0.5, -1) else x, g.constant(exponents))


@maker("PRelu", dtypes=SHORT_FLOATS, weight=0.3)
def leaky(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.rank)
    g.apply(op_type, x, g.parameter(g.broadcast_shape(x), x.dtype))


@maker("Sum", "Mean", "Max/many", "Min/many", dtypes=SHORT_FLOATS, weight=0.2)
def variadic(g: Builder, op_type: str) -> None:
    x = g.operand()
    g.apply(op_type, x, *(_second(g, x) for _ in range(g.choose((1, 2, 0)))))


@maker("Where", dtypes=("float32", "float64", "int64", "int32", "uint8"), weight=0.5)
def where(g: Builder, op_type: str) -> None:
    x = g.operand()
    fixed = g.chance(0.5) or "bool" not in g.space.dtypes
    condition = g.parameter(g.broadcast_shape(x), "bool") if fixed else g.input("bool", x.shape)
    g.apply(op_type, condition, x, _second(g, x))


@maker("Clip", dtypes=(*FLOATS, "int64", "uint8", "int8"))
def clip(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: g.opset > 11 or tensor.dtype == "float32")
    low = g.choose((0, 0, 1, 4) if x.dtype == "uint8" else (0, -1, 0, -3, 1, 4))
    high = low + g.choose((6, 1, 2, 3))
    given = g.choose(("both", "both", "both", "low", "high"))
    bounds = [None if given == "high" else g.constant(np.array(low, x.dtype))]
    if given != "low":
        free = given == "high" and g.chance(0.5)
        bounds.append(g.scalar(x.dtype) if free else g.constant(np.array(high, x.dtype)))
    g.apply(op_type, x, *bounds)


@maker("Cast", weight=2)
def cast(g: Builder, op_type: str) -> None:
    x = g.operand()
    # A float outside a narrow integer's range has no defined cast.
    targets = [t for t in g.space.dtypes if not (is_float(x.dtype) and t in ("uint8", "int8"))]
    before = g.producer(x)
    source = g.named(before.inputs[0]).dtype if before and before.op_type == "Cast" else x.dtype
    wanted = [x.dtype, *targets, *([source] * 4 if source in targets else ())]
    g.apply(op_type, x, to=dtype_code(g.choose(wanted)))


@maker("Dropout", dtypes=FLOATS, weight=0.5)
def dropout(g: Builder, op_type: str) -> None:
    x, ratio = g.operand(), g.choose((None, 0.0, 0.5))
    if ratio is None or g.opset < 12:
        g.apply(op_type, x, **({} if ratio is None else {"ratio": ratio}))
    else:
        g.node(op_type, [x, g.constant(np.array(ratio, np.float32))], outputs=1 + g.chance(0.3))


@maker("Add/constant", "Mul/constant", dtypes=SIGNED, weight=0.2)
def second_reader(g: Builder, op_type: str) -> None:
    """Reads a constant that another node has as a parameter, whatever it is for there."""
    g.require("shared-constants" in g.space.traits)
    constants = [t for t in g.tensors if t.value is not None and t.dtype in SIGNED]
    constant = g.one_of([t for t in constants[::-1] if _is_moderate(t)])
    g.apply(op_type, g.input(constant.dtype, constant.shape), constant)


def _is_moderate(constant: Tensor) -> bool:
    return constant.value is not None and np.abs(constant.value.astype(float)).max() < 2**20


def _second(g: Builder, x: Tensor) -> Tensor:
    kind = g.choose(("constant",) * 7 + ("peer",) * 3 + ("input",))
    if kind == "constant":
        return _broadcast(g, x, "any")
    return g.peer(x) if kind == "peer" else g.input(x.dtype, g.broadcast_shape(x, widen=True))


def _broadcast(g: Builder, x: Tensor, sign: Sign) -> Tensor:
    shape = g.broadcast_shape(x, widen=True)
    if g.may("shared-constants", 0.4):
        # Choosing the shape of an earlier constant lets `parameter` share it.
        fitting = [t.dims for t in g.tensors if t.value is not None and _fits(t, x)]
        shape = fitting[-1] if fitting else shape
    return g.parameter(shape, x.dtype, sign=sign)


def _fits(constant: Tensor, x: Tensor) -> bool:
    pairs = zip(constant.dims[::-1], x.dims[::-1])
    return constant.dtype == x.dtype and all(mine in (1, theirs) for mine, theirs in pairs)


def _positive(g: Builder, x: Tensor) -> Tensor:
    before = g.producer(x)
    if before and before.op_type in ("Exp", "Sqrt"):
        return x
    if before and before.op_type == "Softmax" and x.dtype != "float16" and len(g.nodes) == 1:
        return x
    return g.apply("Add", g.apply("Abs", x), g.constant(np.ones((), x.dtype)))
