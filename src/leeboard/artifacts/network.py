"""A built network: the host's nodes around an accelerator, and the ways to run it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from leeboard.artifacts.folder import DRIVER, HLS, PARENT, RTL, SHELL, checkpoint
from leeboard.artifacts.manifest import Manifest, digest, read_manifest
from leeboard.diagnostics.codes.build import Deadlock, SimulationFault
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.graph.partitions import partition_calls, subgraph
from leeboard.graph.samples import Feed, export_batch, split_samples, stacks_batches
from leeboard.hardware.design import Design, read_design
from leeboard.hardware.evaluation import evaluate
from leeboard.hardware.interface import Interface
from leeboard.numerics.executor import Executor
from leeboard.support.errors import LeeboardError, suggest

if TYPE_CHECKING:
    from leeboard.hardware.shells.driver import Accelerator


@dataclass(frozen=True)
class RunOptions:
    """`taps` keeps every stream. `sanitize` is for cppsim, and the rest are for rtlsim."""

    taps: bool = False
    sanitize: bool = False
    fifo_depths: Mapping[str, int] = field(default_factory=dict)
    stall_seed: int | None = None
    waveform: Path | None = None
    progress: Callable[[int, int], None] | None = None

    def backend(self, named: str | None) -> str:
        """The back end that was named, or else the one that these options imply."""
        given = {
            "--sanitize": self.sanitize and "cppsim",
            "--fifo-depth": self.fifo_depths and "rtlsim",
            "--stalls": self.stall_seed is not None and "rtlsim",
            "--waveform": self.waveform and "rtlsim",
        }
        needs = {flag: needed for flag, needed in given.items() if isinstance(needed, str)}
        backend = named or next(iter(needs.values()), "python")
        if backend not in (known := (*BACKENDS, "shell")):
            raise LeeboardError(f"there is no back end {backend!r}", suggest(backend, known))
        for flag, needed in needs.items():
            if needed != backend:
                raise LeeboardError(
                    f"{flag} works with --backend {needed}, not {backend}", "drop one of the two"
                )
        return backend


@dataclass(frozen=True)
class AcceleratorRun:
    """What the accelerator did. Arrays have a row for each sample.

    After a finding (a deadlock, a memory error) there are no outputs.
    """

    outputs: list[Array]
    tensors: Mapping[str, Array] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    cycles_per_frame: float | None = None
    latency_cycles: int | None = None
    peak_fill: Mapping[str, int] = field(default_factory=dict)
    samples: int = 0


@dataclass(frozen=True)
class Network:
    """`root` is the build folder, whose generated sources the simulators compile."""

    parent: FrozenModel
    accelerator: FrozenModel
    root: Path
    interface: Interface = field(default_factory=Interface)

    @cached_property
    def design(self) -> Design:
        return read_design(self.accelerator, self.interface)

    @cached_property
    def call(self) -> FrozenNode:
        """The parent's node for the accelerator; its tensors are the accelerator's, in order."""
        return partition_calls(self.parent.graph)[0]

    def run(
        self, arrays: Mapping[str, Array], source: str, backend: str, options: RunOptions
    ) -> tuple[dict[str, Array], AcceleratorRun]:
        """The whole network's outputs by name, one sample a row; none after a finding."""
        graph = self.parent.graph
        feeds = split_samples(arrays, graph, source)
        if backend == "shell":
            rows, run = self._through_the_driver(feeds), AcceleratorRun([])
        else:
            sent = self.host_before(feeds)
            run = self.accelerate(self.streams(sent), backend, options)
            rows = {} if run.findings else as_rows(self.host_after(sent, run.outputs))
        if any(stacks_batches(array, graph) for array in arrays.values()):
            rows = {n: a.reshape(-1, export_batch(graph), *a.shape[1:]) for n, a in rows.items()}
        return rows, replace(run, samples=len(feeds))

    def driver(self) -> "AbstractContextManager[Accelerator]":
        """The build's own driver, on its simulated shell."""
        from leeboard.hardware.shells.simulation import simulated_driver

        if not (self.root / DRIVER).is_dir():
            raise LeeboardError(
                f"the build in {self.root} has no shell and driver",
                "build with --board and --generate pynq_driver",
            )
        return simulated_driver(self.design, *(self.root / each for each in (RTL, SHELL, DRIVER)))

    def _through_the_driver(self, feeds: Sequence[Feed]) -> dict[str, Array]:
        with self.driver() as driver:
            outputs = driver.execute(
                {name: np.stack([x[name] for x in feeds]) for name in feeds[0]}
            )
        return (
            outputs if isinstance(outputs, dict) else {self.parent.graph.outputs[0].name: outputs}
        )

    def host_before(self, feeds: Sequence[Feed]) -> list[Feed]:
        """For each sample, the tensors that the accelerator and the host's later nodes read."""
        graph = self.parent.graph
        place = graph.nodes.index(self.call)
        early = {name for node in graph.nodes[:place] for name in node.outputs}
        later = [name for node in graph.nodes[place:] for name in node.reads]
        wanted = [name for name in (*later, *(name for name, _ in graph.outputs)) if name in early]
        part = subgraph(graph, graph.nodes[:place], [name for name, _ in graph.inputs], wanted)
        executor = Executor(replace(self.parent, graph=part))
        return [feed | executor.run(feed) for feed in feeds]

    def streams(self, sent: Sequence[Feed]) -> list[Array]:
        """The accelerator's inputs, each as [samples, *shape]."""
        arrays = []
        for name, link in zip(self.call.inputs, self.design.inputs):
            array = np.stack([values[name].reshape(link.stream.shape) for values in sent])
            if np.isnan(array).any():
                raise LeeboardError(
                    f"a sample puts NaN into the accelerator's input {name!r}",
                    "hardware has no NaN; remove it from the samples",
                )
            arrays.append(array)
        return arrays

    def accelerate(
        self, streams: Sequence[Array], backend: str, options: RunOptions
    ) -> AcceleratorRun:
        return BACKENDS[backend](self, streams, options)

    def host_after(self, sent: Sequence[Feed], received: Sequence[Array]) -> list[Feed]:
        """For each sample, the network's outputs in their declared types."""
        graph = self.parent.graph
        nodes = graph.nodes[graph.nodes.index(self.call) + 1 :]
        part = subgraph(graph, nodes, [], [name for name, _ in graph.outputs])
        executor = Executor(replace(self.parent, graph=part))
        results = []
        for index, values in enumerate(sent):
            streamed = {}
            for name, frames in zip(self.call.outputs, received):
                declared = graph.declared[name]
                frame = frames[index].reshape(declared.static_shape or -1)
                streamed[name] = frame.astype(numpy_dtype(declared.dtype or "float32"))
            results.append(executor.run(values | streamed))
        return results


def open_network(root: Path, *, allow_edits: bool = False) -> Network:
    """The network of a complete build whose generated files are as the build wrote them."""
    manifest = read_manifest(root)
    done = [step.name for step in manifest.steps]
    if manifest.status != "complete" or "step_create_stitched_ip" not in done:
        reached = done[-1] if done else "no step"
        raise LeeboardError(
            f"the build in {root} is incomplete: it got as far as {reached}",
            "finish it with `leeboard build`, which resumes with --start-step",
        )
    final = checkpoint(done[-1])
    files = {name: known for step in manifest.steps for name, known in step.files.items()}
    for name, known in files.items():
        is_source = name.startswith((f"{HLS}/", f"{RTL}/", f"{SHELL}/", f"{DRIVER}/"))
        if not (is_source or name in (final, PARENT)):
            continue
        if not (root / name).is_file():
            raise LeeboardError(f"the build is incomplete: {root / name} is missing", "build again")
        if not allow_edits and digest((root / name).read_bytes()) != known:
            raise LeeboardError(
                f"{root / name} was changed after the build, so the generated files no longer "
                "match the model",
                "build again, or pass --allow-edits to run the files as they are",
            )
    return Network(freeze(root / PARENT), freeze(root / final), root, interface_of(manifest))


def interface_of(manifest: Manifest) -> Interface:
    return Interface(manifest.setting("name"), bool(manifest.setting("dma_ports")))


def as_rows(samples: Sequence[Feed]) -> dict[str, Array]:
    """Each output with one sample a row; a batch axis of 1 becomes the axis of samples."""
    stacks = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    return {
        name: stack[:, 0] if stack.shape[1:2] == (1,) and stack.ndim > 2 else stack
        for name, stack in stacks.items()
    }


def _python(network: Network, streams: Sequence[Array], options: RunOptions) -> AcceleratorRun:
    design = network.design
    tensors = evaluate(design, streams, design.links if options.taps else design.outputs)
    return AcceleratorRun([tensors[link.tensor] for link in design.outputs], tensors)


def _cppsim(network: Network, streams: Sequence[Array], options: RunOptions) -> AcceleratorRun:
    from leeboard.hardware import hls

    result = hls.simulate(
        network.design, network.root / HLS, streams, sanitize=options.sanitize, taps=options.taps
    )
    findings = tuple(
        SimulationFault.finding(fault.message, node=fault.layer, source=fault.source)
        for fault in result.faults
    )
    return AcceleratorRun(result.outputs, result.tensors, findings)


def _rtlsim(network: Network, streams: Sequence[Array], options: RunOptions) -> AcceleratorRun:
    from leeboard.hardware import rtl

    result = rtl.simulate(
        network.design,
        network.root / RTL,
        streams,
        fifo_depths=options.fifo_depths,
        stall_seed=options.stall_seed,
        waveform=options.waveform,
        progress=options.progress,
        taps=options.taps,
    )
    if result.deadlock:
        return AcceleratorRun([], result.tensors, (Deadlock.finding(str(result.deadlock)),))
    timing = result.cycles_per_frame, result.latency_cycles
    return AcceleratorRun(result.outputs, result.tensors, (), *timing, result.peak_fill)


BACKENDS = {"python": _python, "cppsim": _cppsim, "rtlsim": _rtlsim}
