"""A build folder, opened: what was built, and running it."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from leeboard.api.summary import summary_html, summary_text
from leeboard.artifacts.facts import host_nodes_of, ports_of, stored_report
from leeboard.artifacts.manifest import Manifest, read_manifest
from leeboard.artifacts.network import RunOptions, open_network
from leeboard.artifacts.proofs import build_proof
from leeboard.diagnostics.finding import DriftError, Finding
from leeboard.graph.dtypes import Array
from leeboard.graph.samples import load_arrays
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    from leeboard.hardware.shells.driver import Accelerator

Samples = npt.ArrayLike | Mapping[str, npt.ArrayLike] | os.PathLike[str]

_JSON_KEYS = (
    *("status", "output", "steps", "cycles_per_frame", "latency_cycles", "fifo_bits"),
    *("resources", "fits", "verified", "proof", "accuracy", "ports", "host_nodes", "timing"),
)


@dataclass(repr=False)
class BuiltNetwork:
    """A build. Its attributes are the keys of `leeboard build --format json`; a figure that the
    build did not get as far as is None.
    """

    output: Path
    _manifest: Manifest
    findings: list[Finding]
    _verification: Mapping[str, Any]

    def run(
        self,
        inputs: Samples,
        backend: str | None = None,
        *,
        sanitize: bool = False,
        stalls: int | None = None,
        fifo_depths: Mapping[str, int] | None = None,
        waveform: str | os.PathLike[str] | None = None,
        allow_edits: bool = False,
    ) -> Array | dict[str, Array]:
        """The network's output, host nodes included, one sample a row; several come by name.

        `inputs` is an array, arrays by name, or a file of them. `backend` is `python`, `cppsim`,
        `rtlsim` or `shell`, and the options are those of `leeboard run`. A deadlock or a memory
        error in a simulator raises `DriftError`.
        """
        options = RunOptions(
            False, sanitize, fifo_depths or {}, stalls, Path(waveform) if waveform else None
        )
        is_file = isinstance(inputs, str | os.PathLike)
        network = open_network(self.output, allow_edits=allow_edits or sanitize)
        source = str(inputs) if is_file else "the arrays given"
        outputs, run = network.run(named_arrays(inputs), source, options.backend(backend), options)
        if run.findings:
            raise DriftError(run.findings)
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))

    def driver(self) -> "AbstractContextManager[Accelerator]":
        """For a `with` block: the build's own driver, on its simulated shell."""
        return open_network(self.output).driver()

    @property
    def status(self) -> str:
        return self._manifest.status

    @property
    def steps(self) -> list[str]:
        return [step.name for step in self._manifest.steps]

    @cached_property
    def cycles_per_frame(self) -> float | None:
        """As measured in Verilator, or else as proved, or else as estimated."""
        estimate = self._report("estimate_network_performance").get("max_cycles")
        return self._timing("cycles_per_frame") or estimate

    @cached_property
    def latency_cycles(self) -> float | None:
        return self._timing("latency_cycles")

    @cached_property
    def fifo_bits(self) -> int | None:
        return self._report("fifo_sizing").get("total_bits")

    @cached_property
    def resources(self) -> dict[str, int] | None:
        return self._report("estimate_board_fit").get("total")

    @cached_property
    def fits(self) -> list[str] | None:
        return self._report("estimate_board_fit").get("fits")

    @property
    def verified(self) -> list[str]:
        return list(self._verification.get("passed", ()))

    @cached_property
    def proof(self) -> dict[str, Any] | None:
        return build_proof(self.output, self._manifest)

    @property
    def accuracy(self) -> float | None:
        return self._score["right"] / self._score["samples"] if self._score else None

    @cached_property
    def ports(self) -> list[dict[str, Any]] | None:
        return ports_of(self.output, self._manifest)

    @cached_property
    def host_nodes(self) -> list[dict[str, str]] | None:
        return host_nodes_of(self.output, self._manifest)

    @cached_property
    def timing(self) -> dict[str, Any] | None:
        """What place and route gave."""
        stored = self._report("timing")
        return {key: stored[key] for key in stored if key not in ("format_version", "path")} or None

    def to_json(self) -> dict[str, Any]:
        """The document that `leeboard build --format json` prints."""
        findings = [finding.to_json() for finding in self.findings]
        facts = {key: getattr(self, key) for key in _JSON_KEYS}
        return {"findings": findings, **facts, "output": str(self.output)}

    def __repr__(self) -> str:
        return summary_text(self.to_json(), self._manifest.clock_ns, self._score)

    def _repr_html_(self) -> str:
        return summary_html(self.to_json(), self._manifest.clock_ns, self._score)

    @property
    def _score(self) -> Mapping[str, int] | None:
        return self._verification.get("accuracy")

    def _timing(self, key: str) -> float | None:
        return self._report("rtlsim_performance").get(key) or self._report("fifo_sizing").get(key)

    def _report(self, name: str) -> Mapping[str, Any]:
        return stored_report(self.output, name)


def open_build(folder: str | os.PathLike[str]) -> BuiltNetwork:
    """The build that `leeboard.build`, or `leeboard build -o`, wrote to a folder."""
    root = Path(folder)
    manifest = read_manifest(root)
    return BuiltNetwork(root, manifest, manifest.findings, stored_report(root, "verification"))


def named_arrays(samples: Samples) -> dict[str, Array]:
    """Samples by the input's name; a lone array is named `x`."""
    if isinstance(samples, str | os.PathLike):
        return load_arrays(Path(samples))
    try:
        named = samples if isinstance(samples, Mapping) else {"x": samples}
        return {name: np.asarray(array) for name, array in named.items()}
    except ValueError as error:
        raise LeeboardError("the samples differ in shape", "give them as one array") from error
