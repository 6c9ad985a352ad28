"""The samples that a build is verified on: the user's, or else generated ones."""

import numpy as np

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.dtypes import Array, is_float, numpy_dtype
from leeboard.graph.frozen import UNKNOWN, FrozenGraph
from leeboard.graph.samples import Feed, export_batch
from leeboard.support.errors import LeeboardError

# A float input's range is unknown, so the samples span the usual ones: (low, high).
_FLOAT_RANGES = ((0.0, 1.0), (-2.0, 2.0), (-128.0, 128.0))
# Above this many input elements, two samples take as long as a whole build.
_LARGE_INPUT = 100_000
# Verification holds every tensor of a frame, and bounds on it in float64.
MOST_ELEMENTS = 1 << 28


def tensor_elements(graph: FrozenGraph) -> int:
    computed = (*graph.producers, *(name for name, _ in graph.fed_inputs))
    return sum(graph.declared.get(name, UNKNOWN).size or 0 for name in computed)


def in_batches(feeds: list[Feed], graph: FrozenGraph) -> list[Feed]:
    """The samples in batches of the size that the model was exported with; the last wraps round."""
    batch = export_batch(graph)
    groups = np.resize(np.arange(len(feeds)), (-(-len(feeds) // batch), batch))
    joined = (
        {name: np.concatenate([feeds[n][name] for n in group]) for name in feeds[0]}
        for group in groups
    )
    return feeds if batch == 1 else list(joined)


def require_runnable_sizes(graph: FrozenGraph) -> None:
    if (size := tensor_elements(graph)) > MOST_ELEMENTS:
        raise LeeboardError(
            f"a frame's tensors have {size:,} elements, and verification takes {MOST_ELEMENTS:,}",
            "verify an export with a smaller input, and build this one with --verify none",
        )


def generated_samples(graph: FrozenGraph) -> list[Feed]:
    """A few seeded samples that respect the inputs' datatypes."""
    generator = np.random.default_rng(0)
    size = sum(declared.size or 0 for _, declared in graph.fed_inputs)
    ranges = _FLOAT_RANGES[:2] if size > _LARGE_INPUT else _FLOAT_RANGES
    return [
        {name: _draw(graph, name, generator, limits) for name, _ in graph.fed_inputs}
        for limits in ranges
    ]


def _draw(
    graph: FrozenGraph, name: str, generator: np.random.Generator, limits: tuple[float, float]
) -> Array:
    declared, datatype = graph.declared[name], declared_datatype(graph, name)
    shape, dtype = declared.static_shape or (), declared.dtype or "float32"
    if datatype is not None and datatype.step:
        low, high = max(datatype.min, -(2**20)), min(datatype.max, 2**20)
        values = low + datatype.step * generator.integers(
            0, int((high - low) // datatype.step) + 1, shape
        )
    elif is_float(dtype):
        values = generator.uniform(*limits, shape)
    else:
        values = generator.integers(0, 256 if dtype.endswith("int8") else 2, shape)
    return np.asarray(values).astype(numpy_dtype(dtype))
