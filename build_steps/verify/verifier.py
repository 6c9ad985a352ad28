"""The checks on values that a build makes, from the imported model down to the simulators."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from leeboard.artifacts.folder import REFERENCE, checkpoint
from leeboard.artifacts.network import AcceleratorRun, Network, RunOptions, as_rows
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.verify.agreement import Mismatch, TieChecker, compare_codes, mismatch
from leeboard.build_steps.verify.backends import choose_backends, simulator_tool, tool_version
from leeboard.build_steps.verify.labels import count_right, expected_rows
from leeboard.build_steps.verify.samples import (
    MOST_ELEMENTS,
    generated_samples,
    in_batches,
    require_runnable_sizes,
    tensor_elements,
)
from leeboard.diagnostics.codes.build import RoundingTies, VerificationFailed
from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.graph.samples import Feed, load_arrays, split_samples
from leeboard.numerics.arrays import differs
from leeboard.numerics.executor import Executor
from leeboard.ops.finn.reductions import LabelSelect
from leeboard.support.errors import LeeboardError


class Verifier:
    """Each check returns its findings, and adds its name to `passed` if it found no fault."""

    def __init__(self, config: BuildConfig, root: Path) -> None:
        self._config, self._root = config, root
        self.backends, self.left_out = choose_backends(config)
        self.passed: list[str] = []
        self.ties: Counter[str] = Counter()
        self.accuracy: dict[str, Any] | None = None
        self.tool_versions: dict[str, str] = {}
        # The timing of the last run of the Verilog without stalls.
        self.measured: AcceleratorRun | None = None
        inputs, expected = config.verify_input_npy, config.verify_expected_output_npy
        self._arrays = load_arrays(inputs) if inputs else None
        self._expected = load_arrays(expected) if expected and inputs else None
        self._integer_outputs: list[Feed] | None = None

    def samples(self, graph: FrozenGraph) -> list[Feed]:
        if self._arrays is None:
            return generated_samples(graph)
        return split_samples(self._arrays, graph, str(self._config.verify_input_npy))

    def imported(
        self, source: FrozenModel, expanded: FrozenModel, model: FrozenModel, frame: FrozenGraph
    ) -> list[Finding]:
        """Compare the imported `model` with the file's, in the batches that both take.

        The results are equal, but for ties in the QOperators that `expanded` spells out. `frame`
        is the graph for one sample.
        """
        if not self.backends:
            return []
        require_runnable_sizes(frame)
        if tensor_elements(model.graph) > MOST_ELEMENTS:
            message = "finn_onnx_python is left out: a batch of the size of the export is too large"
            return [NotChecked.finding(message, fix="export with a batch of 1")]
        feeds, ties = in_batches(self.samples(frame), frame), Counter[str]()
        for number, feed in enumerate(feeds if expanded is not source else ()):
            agreement = compare_codes(expanded, source, feed)
            if agreement.faults:
                return [_failure("finn_onnx_python", agreement.faults[0], number, "its expansion")]
            ties.update(agreement.ties)
        self.ties.update(ties)
        outputs = _run_all(expanded, feeds), _run_all(model, feeds)
        findings = self._exact("finn_onnx_python", *outputs, "the source model")
        if ties and not findings:
            message = (
                f"{ties.total()} values lie within float32 rounding error of a quantiser's "
                "boundary, and fall the other way in onnxruntime's fused kernels"
            )
            findings.append(RoundingTies.finding(message, tensor=next(iter(ties))))
        return findings

    def expected(self, reference: FrozenModel) -> list[Finding]:
        """The user's expected outputs come from another framework, so they get a tolerance."""
        if not self.backends or self._expected is None:
            return []
        path, stored = self._config.verify_expected_output_npy, self._expected
        rows = as_rows(_run_all(reference, self.samples(reference.graph)))
        for name, actual in rows.items():
            alone = stored.get("y", stored.get("x")) if len(rows) == 1 else None
            wanted = expected_rows(stored.get(name, alone), actual, name, path)
            rtol, atol = self._config.verification_rtol, self._config.verification_atol
            wrong = ~np.isclose(actual, wanted, rtol=rtol, atol=atol)
            if wrong.any():
                found = mismatch(name, "", wrong, wanted, actual)
                return [_failure("initial_python", found, found.index[0], str(path))]
        self.passed.append("initial_python")
        return []

    def streamlined(self, reference: FrozenModel, model: FrozenModel) -> list[Finding]:
        if not self.backends:
            return []
        checker, outputs, affected = TieChecker(reference, model), [], 0
        feeds = self.samples(reference.graph)
        for number, feed in enumerate(feeds):
            agreement = checker.compare(feed)
            if agreement.faults:
                return [_failure("streamlined_python", agreement.faults[0], number, "the source")]
            self.ties.update(agreement.ties)
            affected += bool(agreement.ties)
            outputs.append(checker.executor.run(feed) if agreement.ties else agreement.outputs)
        self._integer_outputs = outputs
        self.passed.append("streamlined_python")
        if not affected:
            return []
        message = (
            f"on {affected} of {len(feeds)} samples, {self.ties.total()} values lie within "
            "float32 rounding error of a quantiser's boundary or of another score, and fall "
            "the other way in integers"
        )
        return [RoundingTies.finding(message, tensor=next(iter(self.ties)))]

    def lowered(self, model: FrozenModel) -> list[Finding]:
        if not self.backends:
            return []
        feeds = self.samples(model.graph)
        outputs = self._streamlined_outputs(feeds), _run_all(model, feeds)
        return self._exact("hw_layers_python", *outputs, "the streamlined graph")

    def stitched(self, network: Network, options: RunOptions) -> list[Finding]:
        """The final graph against the streamlined one, then each simulator against the final."""
        feeds = self.samples(network.parent.graph)
        sent = network.host_before(feeds)
        streams = network.streams(sent)
        by_layer = "node_by_node_rtlsim" in (self._config.verify_steps or ())
        python = network.accelerate(streams, "python", RunOptions())
        outputs = network.host_after(sent, python.outputs)
        wanted = self._streamlined_outputs(feeds)
        findings = self._exact("stitched_python", wanted, outputs, "the streamlined graph")
        unscored = self._score("python", network, outputs)
        for backend in self.backends[1:]:
            if findings:
                break
            program = simulator_tool(backend)
            self.tool_versions[Path(program).name] = tool_version(program)
            taps = by_layer and backend == "rtlsim"
            run = network.accelerate(streams, backend, replace(options, taps=taps))
            findings = self._simulated(network, streams, backend, python, run)
            if not findings:
                self._score(backend, network, network.host_after(sent, run.outputs))
                self.measured = run if backend == "rtlsim" else self.measured
        return findings + unscored

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": 1,
            "inputs": "generated" if self._arrays is None else "given",
            "passed": self.passed,
            "ties": dict(self.ties),
            "accuracy": self.accuracy,
        }

    def _simulated(
        self,
        network: Network,
        streams: Sequence[Array],
        backend: str,
        python: AcceleratorRun,
        run: AcceleratorRun,
    ) -> list[Finding]:
        name = {"cppsim": "folded_hls_cppsim", "rtlsim": "stitched_ip_rtlsim"}[backend]
        if run.findings:
            return list(run.findings)
        agrees = all(
            np.array_equal(a.ravel(), b.ravel()) for a, b in zip(python.outputs, run.outputs)
        )
        if run.tensors or not agrees:
            tapped = RunOptions(taps=True)
            actual = run.tensors or network.accelerate(streams, backend, tapped).tensors
            expected = network.accelerate(streams, "python", tapped).tensors
            for link in network.design.links:
                values = actual[link.tensor].reshape(expected[link.tensor].shape)
                if link.source and (wrong := values != expected[link.tensor]).any():
                    layer = link.source.layer.name
                    found = mismatch(link.tensor, layer, wrong, expected[link.tensor], values)
                    return [_failure(name, found, found.index[0], "the Python back end")]
            if not agrees:
                message = f"{name}: the top level's outputs differ from those of its last layers"
                return [VerificationFailed.finding(message)]
            self.passed.append("node_by_node_rtlsim")
        self.passed.append(name)
        return []

    def _exact(
        self, name: str, expected: Sequence[Feed], actual: Sequence[Feed], oracle: str
    ) -> list[Finding]:
        for number, (wanted, found) in enumerate(zip(expected, actual)):
            for theirs, (tensor, ours) in zip(wanted.values(), found.items()):
                if (theirs.shape, theirs.dtype) != (ours.shape, ours.dtype):
                    message = (
                        f"{name}: output {tensor} is {ours.dtype}{list(ours.shape)}, but "
                        f"{theirs.dtype}{list(theirs.shape)} in {oracle}"
                    )
                    return [VerificationFailed.finding(message, tensor=tensor)]
                if (wrong := differs(theirs, ours)).any():
                    first = mismatch(tensor, "", wrong, theirs, ours)
                    return [_failure(name, first, number, oracle)]
        self.passed.append(name)
        return []

    def _streamlined_outputs(self, feeds: Sequence[Feed]) -> list[Feed]:
        if self._integer_outputs is None:
            path = self._root / checkpoint("step_streamline")
            if not (path.is_file() and (self._root / REFERENCE).is_file()):
                raise LeeboardError(
                    "there is nothing to verify against, since step_streamline did not run",
                    "add that step, or use --verify none",
                )
            model = freeze(path)
            names = [name for name, _ in model.graph.fed_inputs]
            self._integer_outputs = _run_all(model, [dict(zip(names, f.values())) for f in feeds])
        return self._integer_outputs

    def _score(self, backend: str, network: Network, outputs: Sequence[Feed]) -> list[Finding]:
        """Set the accuracy if the samples have `labels`, or warn that they cannot be scored."""
        if (labels := (self._arrays or {}).get("labels")) is None:
            return []
        ops = (layer.op for layer in network.design.layers)
        classes = next((op.labels for op in ops if isinstance(op, LabelSelect)), None)
        try:
            right = count_right(labels, as_rows(outputs), classes)
            self.accuracy = {"backend": backend, "right": right, "samples": len(outputs)}
        except LeeboardError as error:
            path = self._config.verify_input_npy
            message = f"no accuracy from the labels in {path}: {error.cause}"
            return [NotChecked.finding(message, severity="warning", fix=error.remedy or None)]
        return []


def _run_all(model: FrozenModel, feeds: Sequence[Feed]) -> list[Feed]:
    executor = Executor(model)
    return [executor.run(feed) for feed in feeds]


def _failure(name: str, found: Mismatch, sample: int, oracle: str) -> Finding:
    return VerificationFailed.finding(
        f"{name}: {found.node or found.tensor} disagrees with {oracle} on sample {sample}",
        tensor=found.tensor,
        node=found.node or None,
        why=str(found),
        fix="`leeboard trace` on the build folder finds the layer and the stage at fault",
    )
