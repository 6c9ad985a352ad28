"""Proving that a fork stalls for ever, from counts of elements alone.

Each layer gets two generous bounds: the most that it can have sent, given what it has taken, and
the most that it can have taken, given what it has sent. Suppose that a fork has taken `t`
elements. Pushing the first bound forward to where the branches meet, and the second back again,
gives the most that it can ever take. If that is `t` or less, within the first frame, it is stuck.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Design, Layer
from leeboard.ops.finn import elementwise, image, matrix, plumbing, rearranging, reductions, retired
from leeboard.ops.finn.base import Stream
from leeboard.ops.finn.normalising import Requant
from leeboard.ops.own.interpolate import StreamingInterpolate
from leeboard.ops.own.matmul import StreamingMatMul
from leeboard.ops.own.rows import RowLayer
from leeboard.ops.own.table import TableOp

# The beats that may wait in the registers of a fork or a join, and in any other layer's pipeline.
_PORT_BEATS = 4
_PIPELINE_BEATS = 48
_ROW_PIPELINE_BEATS = 256
_TRIALS = 512

Bound = Callable[[Array], Array]


class Stall(NamedTuple):
    """`fork` takes at most `taken` elements, because the branch that starts at `full` is full."""

    fork: Layer
    taken: int
    full: str


class _Path(NamedTuple):
    """The bounds between one input and one output of a layer."""

    sent: Bound
    taken: Bound


def find_stalls(design: Design) -> Iterator[Stall]:
    layers = design.layers
    for place, fork in enumerate(layers):
        if len(fork.writes) < 2 or len(fork.reads) != 1:
            continue
        tensor, stream = fork.reads[0]
        trials = np.floor(np.linspace(0, stream.size - 1, min(stream.size, _TRIALS)))
        counts = {tensor: trials}
        region = _push_forward((layers[at] for at in range(place, len(layers))), counts)
        for layer in reversed(region[1:]):
            _pull_back(layer, counts)
        for port, (branch, _) in enumerate(fork.writes):
            if path := port_bounds(fork, 0, port):
                stuck = path.taken(counts.get(branch, trials + np.inf)) <= trials
                if stuck.any():
                    yield Stall(fork, int(trials[stuck.argmax()]), branch)
                    break


def _push_forward(layers: Iterable[Layer], counts: dict[str, Array]) -> list[Layer]:
    """Bounds what each layer can have sent, up to the one in which all branches have met."""
    region, open_ends = [], set(counts)
    for layer in layers:
        fed = [(port, name) for port, (name, _) in enumerate(layer.reads) if name in counts]
        if not fed:
            continue
        region.append(layer)
        open_ends.difference_update(name for _, name in fed)
        for out, (written, _) in enumerate(layer.writes):
            bounds = [
                np.where(counts[name] < layer.reads[port][1].size, path.sent(counts[name]), np.inf)
                for port, name in fed
                if (path := port_bounds(layer, port, out))
            ]
            counts[written] = np.min(bounds or [counts[fed[0][1]] + np.inf], axis=0)
            open_ends.add(written)
        if len(open_ends) < 2:
            break
    return region


def _pull_back(layer: Layer, counts: dict[str, Array]) -> None:
    for port, (name, _) in enumerate(layer.reads):
        for out, (written, stream) in enumerate(layer.writes):
            if name in counts and (path := port_bounds(layer, port, out)):
                sent = counts[written]
                bound = np.where(sent < stream.size, path.taken(sent), np.inf)
                counts[name] = np.minimum(counts[name], bound)


def fifo_capacity(op: plumbing.Fifo) -> int:
    """In beats. Vivado's FIFO rounds its depth up to a power of two, and to at least 16."""
    if op.node.attrs.get("impl_style") == "vivado":
        return max(1 << (op.depth - 1).bit_length(), 16)
    return op.depth


def port_bounds(layer: Layer, port: int, out: int) -> _Path | None:
    """The bounds from an input to an output; None if it may send and take without limit."""
    op, source, target = layer.op, layer.reads[port][1], layer.writes[out][1]
    if isinstance(op, plumbing.Fifo):
        return _blocks(1, 1, fifo_capacity(op) * target.lanes)
    if isinstance(op, plumbing.Duplicate):
        return _blocks(1, 1, _PORT_BEATS * target.lanes)
    if isinstance(op, plumbing.WidthConverter):
        return _blocks(1, 1, _PORT_BEATS * int(np.lcm(source.lanes, target.lanes)))
    if isinstance(op, plumbing.Concat | plumbing.Split):
        return _turns(op, out if isinstance(op, plumbing.Split) else port, source, target)
    slack = _PIPELINE_BEATS * target.lanes
    if isinstance(op, matrix.Thresholding | Requant | TableOp | elementwise.BinaryOp):
        # A join cannot start a beat down its pipeline before the partner has come.
        waits = _PORT_BEATS * target.lanes if len(layer.reads) > 1 else slack
        if source.size == target.size:
            return _blocks(1, 1, waits)
        # However a stream is broadcast, nothing is sent before it has begun.
        return _Path(lambda taken: np.where(taken > 0, np.inf, 0), lambda sent: sent + np.inf)
    if isinstance(op, matrix.MVAU) and len(layer.reads) == 1:
        return _blocks(op.width, op.height, slack + op.height)
    if isinstance(op, StreamingMatMul):
        if port == 0:
            return _blocks(op.width, op.height, slack + op.height)
        batch = _blocks(source.size // op.batches, target.size // op.batches, 2 * target.size)
        return _Path(batch.sent, lambda sent: sent + np.inf)
    if isinstance(op, RowLayer):
        return _blocks(op.length, op.length, 3 * op.length + _ROW_PIPELINE_BEATS * target.lanes)
    if isinstance(op, matrix.VVAU | reductions.Pool):
        return _blocks(op.taps, 1, slack + op.channels)
    if isinstance(op, reductions.LabelSelect):
        return _blocks(op.labels, op.k, slack + op.k)
    if isinstance(op, reductions.GlobalAccPool):
        early = source.size // op.vectors[0] - op.channels
        return _Path(lambda taken: np.maximum(taken - early, 0), lambda sent: sent + np.inf)
    if isinstance(op, image.Upsample):
        # Whatever the order of its copies, it sends nothing of a row that it has not begun.
        row, rows = op.in_width * op.channels, -(-op.out_height // op.in_height)
        copies = rows * op.out_width * op.channels
        return _Path(lambda taken: np.ceil(taken / row) * copies, lambda sent: sent + np.inf)
    if isinstance(op, image.Padding):
        return _padding(op, slack)
    if isinstance(op, rearranging.Crop):
        # It takes a dropped element at any time, so only those that it keeps can fill it.
        kept = op.compute([np.arange(source.size)])[0].ravel()
        ends = np.append(kept, np.inf)
        return _Path(
            lambda taken: np.searchsorted(kept, taken).astype(float),
            lambda sent: ends[np.minimum(sent + slack, len(kept)).astype(np.int64)] + slack,
        )
    if isinstance(op, rearranging.Transposing):
        # It sends no more than it has taken, and holds two blocks at the most.
        return _blocks(1, 1, 2 * op.transposition.block + slack)
    if isinstance(op, StreamingInterpolate):
        run = math.prod(op.in_shape[op.axis :])
        results = run * target.size // source.size
        return _Path(lambda taken: np.ceil(taken / run) * results, lambda sent: sent + np.inf)
    if isinstance(op, image.SlidingWindow):
        return _windows(op.image, op.out_image, op.kernel, op.stride, op.dilation, source, target)
    if isinstance(op, retired.StreamingMaxPool) and not op.ceil_mode:
        return _windows(op.image, op.out_image, op.kernel, op.kernel, (1, 1), source, target)
    return None


def _blocks(taken: int, sent: int, slack: int) -> _Path:
    """A layer that sends `sent` elements for each `taken`, and can hold `slack` of its results."""
    return _Path(
        lambda count: np.floor(count / taken) * sent,
        lambda count: np.ceil((count + slack) / sent) * taken,
    )


def _turns(
    op: plumbing.Concat | plumbing.Split, index: int, source: Stream, target: Stream
) -> _Path:
    start, part, whole = sum(op.parts[:index]), op.parts[index], sum(op.parts)
    slack = _PORT_BEATS * max(source.lanes, target.lanes)

    def to_whole(count: Array) -> Array:
        """How far the joint stream can get before it needs one more element of this part."""
        rounds, rest = np.divmod(np.minimum(count, 2.0**52), part)
        return np.asarray(rounds * whole + start + rest)

    def to_part(count: Array) -> Array:
        rounds, rest = np.divmod(np.minimum(count, 2.0**52), whole)
        return np.asarray(rounds * part + np.clip(rest - start, 0, part))

    if isinstance(op, plumbing.Concat):
        return _Path(to_whole, lambda count: to_part(count + slack) + slack)
    return _Path(to_part, lambda count: to_whole(count + slack) + slack)


def _padding(op: image.Padding, slack: int) -> _Path:
    (height, width), (top, left, _, _), channels = op.image, op.pads, op.channels
    rows, columns = np.divmod(np.arange(height * width + 1), width)
    places = ((rows + top) * op.out_image[1] + columns + left) * channels

    def sent(count: Array) -> Array:
        pixels, rest = np.divmod(np.minimum(count, height * width * channels), channels)
        return np.asarray(places[pixels.astype(np.int64)] + rest)

    return _Path(sent, lambda count: np.searchsorted(places, count, "right") * channels + slack)


def _windows(
    size: Sequence[int],
    out: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    source: Stream,
    target: Stream,
) -> _Path:
    channels, window = source.shape[-1], target.shape[-1]
    reach = [(taps - 1) * gap for taps, gap in zip(kernel, dilation)]
    rows, columns = (np.arange(n) * step + far for n, step, far in zip(out, stride, reach))
    # Where the last pixel of each window starts in the input.
    lasts = np.add.outer(rows * size[1], columns).ravel() * channels
    line_buffer = 2 * (reach[0] + stride[0] + 1) * size[1] * channels

    def taken(count: Array) -> Array:
        current = np.minimum((count + _PIPELINE_BEATS * target.lanes) / window, len(lasts) - 1)
        return np.asarray(lasts[current.astype(np.int64)] + line_buffer)

    return _Path(lambda count: (np.searchsorted(lasts, count) + 1.0) * window - 1, taken)


def branch_fifos(start: str, readers: Mapping[str, Layer]) -> list[Layer]:
    """The FIFOs from a fork's output up to the next join."""
    fifos, seen = [], {start}
    while (layer := readers.get(start)) and len(layer.reads) == len(layer.writes) == 1:
        if isinstance(layer.op, plumbing.Fifo):
            fifos.append(layer)
        if (start := layer.writes[0][0]) in seen:
            break
        seen.add(start)
    return fifos
