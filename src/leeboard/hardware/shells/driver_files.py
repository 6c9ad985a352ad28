"""A build's driver folder: the package, and its description of the design and the host's nodes."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.partitions import partition_calls
from leeboard.graph.samples import write_arrays
from leeboard.hardware import host
from leeboard.hardware.design import Design, Link, Sources
from leeboard.hardware.rtl.stitch import axi_ports
from leeboard.hardware.shells import driver
from leeboard.hardware.shells.driver.description import (
    DESCRIPTION,
    FORMAT_VERSION,
    Description,
    Port,
    Tensor,
)
from leeboard.hardware.shells.driver.host_steps import CONSTANTS
from leeboard.hardware.shells.host_program import HostProgram
from leeboard.hardware.shells.shell import Shell, script_template
from leeboard.numerics.executor import Executor

PACKAGE = "leeboard_driver"
# More cycles than a layer's pipeline and its FIFO add to a frame's way.
_CYCLES_A_LAYER = 1000


def driver_sources(
    shell: Shell, identity: int, parent: FrozenModel, sample: Mapping[str, Array]
) -> Sources:
    """The files by relative path. `sample` is any feed of `parent`, the host's graph."""
    graph, design = parent.graph, shell.design
    call = partition_calls(graph)[0]
    fed = dict(sample)
    for name, link in zip(call.outputs, design.outputs):
        declared = graph.declared[name]
        shape = declared.static_shape or link.stream.size
        fed[name] = np.ones(shape, numpy_dtype(declared.dtype or "float32"))
    nodes = list(Executor(parent).nodes)
    place = graph.nodes.index(call)
    example = Executor(parent, [*nodes[:place], *nodes[place + 1 :]]).tensors(fed)
    program = HostProgram(parent, example)

    def tensor(name: str, datatype: Datatype | None = None) -> Tensor:
        array, spelt = np.asarray(example[name]), datatype.name if datatype else ""
        return Tensor(
            name, program.key_of(name), array.shape, array.dtype.name, spelt, _values(datatype)
        )

    def port(name: str, link: Link, key: str, tensor: str) -> Port:
        stream, array = link.stream, example[tensor]
        own = (
            name,
            key,
            array.shape,
            array.dtype.name,
            stream.datatype.name,
            _values(stream.datatype),
        )
        return Port(*own, stream.lanes, stream.beats * stream.beat_bytes)

    program.keys.update({name: program.new_key() for name, _ in graph.fed_inputs})
    inputs = [tensor(name, declared_datatype(graph, name)) for name, _ in graph.fed_inputs]
    for node in nodes[:place]:
        program.add(node)
    ports = list(axi_ports(design).items())
    sent, received = [], []
    for (name, link), read in zip(ports, call.inputs[: len(design.inputs)]):
        key, order = program.key_of(read), _order(design, link)
        sent.append(
            port(name, link, key if order is None else program.step("take", key, order), read)
        )
    before = program.take_steps()
    for (name, link), written in zip(ports[len(sent) :], call.outputs):
        received.append(port(name, link, key := program.new_key(), written))
        if (order := _order(design, link)) is not None:
            key = program.step("take", key, np.argsort(order).reshape(example[written].shape))
        program.keys[written] = key
    for node in nodes[place + 1 :]:
        program.add(node)
    description = Description(
        identity=f"{identity:016x}",
        board=shell.board.name,
        shell=shell.kind,
        clock_hz=shell.clock_mhz * 1e6,
        baud_rate=shell.baud_rate,
        bitfile=f"{shell.stem}.bit",
        most_cycles=sum(layer.op.cycles + _CYCLES_A_LAYER for layer in design.layers),
        inputs=inputs,
        outputs=[tensor(name) for name, _ in graph.outputs],
        input_ports=sent,
        output_ports=received,
        before=before,
        after=program.take_steps(),
    )
    document = {"format_version": FORMAT_VERSION, **asdict(description)}
    package = {path.name: path for path in sorted(Path(driver.__file__).parent.glob("*.py"))}
    package["packing.py"] = Path(host.__file__)
    write_arrays(constants := io.BytesIO(), program.constants)
    return {
        "driver.py": script_template("driver.py.in"),
        **{f"{PACKAGE}/{name}": path.read_bytes() for name, path in package.items()},
        DESCRIPTION: json.dumps(document, indent=1) + "\n",
        CONSTANTS: constants.getvalue(),
        **program.models,
    }


def _values(datatype: Datatype | None) -> tuple[float, float, float] | None:
    if datatype is None or not datatype.step:
        return None
    return float(datatype.min), float(datatype.max), float(datatype.step)


def _order(design: Design, link: Link) -> Array | None:
    """The places of a frame's elements in the order they are sent; None if that is row-major."""
    stream = design.carried(link)
    return stream.to_beats(np.arange(stream.size)).ravel() if stream.order else None
