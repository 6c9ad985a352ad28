"""`leeboard.check` and `leeboard.prove`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from leeboard.diagnostics.finding import Finding
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph
from leeboard.graph.samples import Feed, load_samples, split_samples
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare, inspect
from leeboard.invariants.proof import Proof, proof_between
from leeboard.invariants.snapshot import snapshot_of
from leeboard.invariants.sources import comparable

Inputs = str | os.PathLike[str] | Array | Mapping[str, Array]


def check(
    before: object,
    after: object = None,
    *,
    allow: Iterable[str] = (),
    execute: bool = False,
    inputs: Inputs | None = None,
    prove: bool = False,
) -> list[Finding]:
    """What went wrong between two models; or, given one, what is wrong with it.

    A model is a path, a `ModelProto`, a `ModelWrapper`, an onnx-ir model or a GraphSurgeon graph.
    `execute` also runs the graphs, on generated inputs. `inputs` runs them on these samples
    instead: a .npy or .npz file, an array, or arrays named as the first model's inputs.
    `prove` also calls the prover, whether or not a constant has changed.
    """
    contract = Contract.of(allow)
    first = snapshot_of(before)
    feeds = None if inputs is None else _feeds(inputs, first.graph)
    execute = execute or feeds is not None
    if after is None:
        return inspect(first, execute=execute, feeds=feeds)
    second = snapshot_of(after)
    return compare(first, second, contract, execute=execute, feeds=feeds, prove=prove or None)


def prove(before: object, after: object, allow: Iterable[str] = ()) -> Proof:
    """Whether two models compute the same on every input: `proved`, `refuted` or `unknown`.

    The models are in any form that `check` takes. Only their functions are compared: names,
    annotations and the widths of datatypes are for `check` to judge.
    """
    contract = Contract.of(allow)
    return proof_between(*comparable(before, after), contract)


def _feeds(inputs: Inputs, graph: FrozenGraph) -> list[Feed]:
    if isinstance(inputs, str | os.PathLike):
        return load_samples(Path(inputs), graph)
    named = inputs if isinstance(inputs, Mapping) else {"x": inputs}
    return split_samples({key: np.asarray(each) for key, each in named.items()}, graph, "`inputs`")
