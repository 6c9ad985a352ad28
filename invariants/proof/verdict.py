"""What the prover answers."""

import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from leeboard.diagnostics.finding import Finding
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.samples import Feed
from leeboard.graph.to_proto import model_proto

if TYPE_CHECKING:
    from leeboard.invariants.proof.layers import LayerWitness

Verdict = Literal["proved", "refuted", "unknown"]
WITNESS_FILES = (
    "witness.json",
    "inputs.npz",
    *(f"layer_{side}.{suffix}" for side in ("before", "after") for suffix in ("onnx", "npz")),
)


@dataclass(frozen=True)
class Proof:
    """Whether two graphs compute the same on every input.

    `node` and `reason` say what is refuted or unknown. A refuted one has a `finding`, and `inputs`
    if an input of the whole network was found that shows it. A proved one is `exact` if neither
    graph rounds, so that there are no ties to excuse.
    """

    verdict: Verdict
    node: str | None = None
    reason: str | None = None
    exact: bool = False
    finding: Finding | None = field(default=None, repr=False)
    inputs: Feed | None = field(default=None, repr=False, compare=False)
    layer: "LayerWitness | None" = field(default=None, repr=False, compare=False)
    models: tuple[FrozenModel, FrozenModel] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        if self.verdict == "proved":
            return "proved equal on every input" + ", apart from ties" * (not self.exact)
        return f"{self.verdict}: {self.reason}"

    def to_json(self) -> dict[str, Any]:
        if self.verdict == "proved":
            return {"verdict": self.verdict, "exact": self.exact}
        return {"verdict": self.verdict, "node": self.node, "reason": self.reason}

    def witness_files(self) -> dict[str, bytes]:
        """The files that show a refutation, by name."""
        files = (
            {}
            if self.inputs is None
            else {"inputs.npz": _npz({name: each[None] for name, each in self.inputs.items()})}
        )
        if layer := self.layer:
            record: dict[str, Any] = {"format_version": 1, "node": self.node}
            for at, side in enumerate(("before", "after")):
                files[f"layer_{side}.onnx"] = model_proto(layer.models[at]).SerializeToString()
                files[f"layer_{side}.npz"] = _npz(layer.feeds[at])
                record[side] = {
                    "tensor": layer.tensors[at],
                    "index": layer.indices[at],
                    "value": layer.values[at],
                }
            record["after"]["expected"] = layer.expected
            files["witness.json"] = f"{json.dumps(record, indent=2)}\n".encode()
        return files


def overall(proofs: Iterable[Proof]) -> Proof:
    """Of consecutive steps: the first that is refuted, or else unknown, or else proved."""
    found = list(proofs)
    worst = min(
        found, key=lambda each: ("refuted", "unknown", "proved").index(each.verdict), default=None
    )
    if worst is None or worst.verdict == "proved":
        return Proof("proved", exact=all(each.exact for each in found))
    return worst


def _npz(arrays: Feed) -> bytes:
    """Written by hand, since `savez` takes the names `file` and `allow_pickle` for its own."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array)
    return buffer.getvalue()
