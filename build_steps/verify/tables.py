"""Reading the generated memory files back, and comparing them with the final graph's constants.

Weights, thresholds and requantisers are decoded here as the kernels and the modules address them,
with none of the code that wrote them; so is the logic of an unrolled layer. Any other file must be
what the graph's layer would write.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from leeboard.artifacts.folder import HLS
from leeboard.build_steps.verify.logic import RtlLogic, expected_sums
from leeboard.build_steps.verify.memories import (
    HlsMemories,
    Memories,
    RtlMemories,
    Staircase,
    UnreadableError,
)
from leeboard.diagnostics.codes.build import VerificationFailed
from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware import hls, rtl
from leeboard.hardware.design import Design, Layer
from leeboard.hardware.interface import Interface
from leeboard.hardware.layers import spec_of
from leeboard.hardware.layers.unrolled import UnrolledSpec
from leeboard.invariants.proof import Proof
from leeboard.ops.finn.matrix import DotProductOp, Thresholding, activate
from leeboard.ops.finn.normalising import Requant
from leeboard.ops.fixed_point import Requantiser


def read_back(design: Design, root: Path, folders: Sequence[str]) -> tuple[Proof, int]:
    """Whether the files in these folders hold the design's constants, and how many were read."""
    count = 0
    for layer in (layer for layer in design.layers if layer.constants):
        for folder in folders:
            memories: Memories | RtlLogic
            where = root / folder, layer, design.interface.name
            if folder != HLS and isinstance(spec_of(layer), UnrolledSpec):
                differences = _of_logic(layer, memories := RtlLogic(*where))
            else:
                memories = (HlsMemories if folder == HLS else RtlMemories)(*where)
                differences = _differences(layer, memories, design.interface)
            try:
                difference = next(differences, None)
            except UnreadableError as error:
                difference = str(error)
            count += len(memories.read)
            if difference:
                return _refuted(layer, f"{folder}/{memories.read[-1]}", difference), count
    return Proof("proved", exact=True), count


def _refuted(layer: Layer, file: str, difference: str) -> Proof:
    message = f"{file} does not hold the constants of {layer.name}"
    fix = "change constants before step_hw_codegen, and leave the generated files as they are"
    finding = VerificationFailed.finding(message, node=layer.name, why=difference, fix=fix)
    return Proof("refuted", layer.name, f"{message}: {difference}", finding=finding)


def _differences(layer: Layer, memories: Memories, named: Interface) -> Iterator[str]:
    op, constants = layer.op, [each.array for _, each in sorted(layer.constants.items())]
    if isinstance(op, DotProductOp) and op.parameter_types:
        yield from _of_weights(op, constants[0], memories)
        if op.has_thresholds:
            built = memories.activation(op.acc_type, op.out_type)
            yield from _of_thresholds(constants[1], op.bias, op.acc_type, op.out_type, built)
        elif op.has_activation:
            yield from _of_requantisers(op.requantiser(constants[1:]), memories.requantiser())
    elif isinstance(op, Thresholding):
        built = memories.activation(op.in_type, op.out_type)
        yield from _of_thresholds(constants[0], op.bias, op.in_type, op.out_type, built)
    elif isinstance(op, Requant):
        yield from _of_requantisers(op.requantiser(constants), memories.requantiser())
    else:
        generator = hls.codegen if isinstance(memories, HlsMemories) else rtl.modules
        for name, content in generator.sources_of([layer]).items():
            if name.endswith((".inc", ".mem")) and memories.content(named.path(name)) != content:
                yield "it is not what the graph's layer gives"


def _of_logic(layer: Layer, logic: RtlLogic) -> Iterator[str]:
    """The sums of an unrolled layer, and then whatever follows them."""
    op, constants = layer.op, [each.array for _, each in sorted(layer.constants.items())]
    assert isinstance(op, DotProductOp | Thresholding | Requant)
    logic.parse()
    if isinstance(op, DotProductOp):
        sums = expected_sums(layer, op.matrix(constants.pop(0)), op.counts_matches)
        compared = op.acc_type if op.has_activation else op.out_type
        yield from logic.differences(sums, compared.bits)
    else:
        sums, compared = expected_sums(layer, None, counts_matches=False), op.in_type
        yield from logic.differences(sums, compared.bits) if logic.requantises else logic.picks()
    if isinstance(op, Thresholding) or (isinstance(op, DotProductOp) and op.has_thresholds):
        built = logic.activation(sums, compared)
        yield from _of_thresholds(constants[0], op.bias, compared, op.out_type, built)
    elif constants:
        function = op.requantiser(constants)
        yield from _of_requantisers(function, logic.requantiser(sums, function.multipliers))


def _of_weights(op: DotProductOp, weights: Array, memories: Memories) -> Iterator[str]:
    """A word has the terms of one cycle: SIMD of them for each of PE outputs."""
    matrix = op.matrix(weights)
    terms, outputs = matrix.shape
    words = memories.weights(op.weight_type, matrix.size // (op.pe * op.simd), op.pe * op.simd)
    tiles = words.reshape(outputs // op.pe, terms // op.simd, op.pe, op.simd)
    found = tiles.transpose(1, 3, 0, 2).reshape(terms, outputs)
    wrong = (found > 0) != (matrix > 0) if op.counts_matches else found != matrix
    for term, output in np.argwhere(wrong)[:1]:
        stored, wanted = found[term, output], matrix[term, output]
        yield f"weight {term} of channel {output} is {stored}, not {wanted:g}"


def _of_thresholds(
    table: Array, bias: int, compared: Datatype, result: Datatype, built: Staircase
) -> Iterator[str]:
    """Both are staircases, so it is enough to try both sides of each of the graph's steps."""
    if compared.is_integer:
        low, high, step = float(compared.min), float(compared.max), compared.step
        edges = (
            low + np.ceil((np.nan_to_num(table.astype(np.float64), nan=np.inf) - low) / step) * step
        )
        sides = [edges - step, edges]
    else:
        low, high = np.array([compared.min, compared.max], np.float32)
        edges = np.nan_to_num(table, nan=np.inf).astype(np.float32)
        sides = [np.nextafter(edges, low), edges, np.nextafter(edges, high)]
    ends = np.full((len(table), 2), [low, high], edges.dtype)
    probes = np.clip(np.concatenate([*sides, ends], axis=1), low, high).T
    probes = np.broadcast_to(probes, (len(probes), max(len(table), built.channels))).copy()
    probes[:, list(built.only)] = list(built.only.values())
    expected, found = activate(probes, table, bias, result), built.levels(probes)
    for at, channel in np.argwhere(expected != found)[:1]:
        yield (
            f"in channel {channel}, {probes[at, channel]:.10g} gives level "
            f"{found[at, channel]:g}, not {expected[at, channel]:g}"
        )


def _of_requantisers(expected: Requantiser, found: Requantiser) -> Iterator[str]:
    for name, value in vars(found).items():
        own, wanted = np.broadcast_arrays(np.ravel(value), np.ravel(getattr(expected, name)))
        for channel in np.flatnonzero(own != wanted)[:1]:
            yield f"{name} of channel {channel} is {own[channel]}, not {wanted[channel]}"
