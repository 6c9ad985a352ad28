"""Checking a driver's steps against the host's graph, with no shell between the two halves."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from leeboard.artifacts.network import Network, RunOptions
from leeboard.diagnostics.codes.build import NotProduced, VerificationFailed
from leeboard.diagnostics.finding import Finding
from leeboard.graph.dtypes import Array
from leeboard.graph.samples import Feed
from leeboard.hardware.shells.driver.description import DriverError, read_description
from leeboard.hardware.shells.driver.host_steps import HostSteps

_MOST_SAMPLES = 4


def check_host_steps(network: Network, folder: Path, samples: Sequence[Feed]) -> Iterator[Finding]:
    """What the driver sends, and what it makes of the answers, must be equal bit for bit."""
    samples, design = samples[:_MOST_SAMPLES], network.design
    described = read_description(folder)
    try:
        steps = HostSteps(folder, [*described.before, *described.after])
    except DriverError as error:
        yield NotProduced.finding(f"the driver cannot start: {error.cause}", fix=error.remedy)
        return
    sent = network.host_before(samples)
    streams = network.streams(sent)
    received = network.accelerate(streams, "python", RunOptions()).outputs
    results = network.host_after(sent, received)

    given = {each.key: np.stack([x[each.name] for x in samples]) for each in described.inputs}
    values = steps.run(described.before, given)
    pairs: list[tuple[str, Array, Array]] = [
        (port.name, values[port.key], design.carried(link).to_beats(frames))
        for port, link, frames in zip(described.input_ports, design.inputs, streams)
    ]
    for port, link, frames in zip(described.output_ports, design.outputs, received):
        beats = design.carried(link).to_beats(frames)
        values[port.key] = beats.reshape(-1, *port.shape).astype(port.dtype)
    values = steps.run(described.after, values)
    for each in described.outputs:
        pairs.append((each.name, values[each.key], np.stack([x[each.name] for x in results])))
    for name, found, expected in pairs:
        rows = np.broadcast_to(found, (len(samples), *found.shape[1:]))
        if not np.array_equal(rows.ravel(), expected.ravel(), equal_nan=True):
            message = f"driver: its host steps give another {name!r} than the host's graph does"
            yield VerificationFailed.finding(message, tensor=name)
