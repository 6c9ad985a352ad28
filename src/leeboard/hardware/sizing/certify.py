"""Writing down the evidence that the sizer found."""

from leeboard.hardware.design import Design
from leeboard.hardware.sizing.certificate import Certificate, Witness
from leeboard.hardware.sizing.cycles import Cycle
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Track
from leeboard.hardware.sizing.plan import Plan


def certify(plan: Plan, design: Design) -> Certificate:
    """`design` has the plan's FIFOs, and the plan is free of deadlock."""
    network, period = plan.network, plan.pace.period
    graph = MarkedGraph(plan.tables, plan.depths)
    known = plan.minimal.times if plan.depths == plan.minimal.depths else {}
    if period is None or (times := graph.schedule(period, known)) is None:
        raise ValueError("the plan does not keep its own period")
    stages = {stage.name: number for number, stage in enumerate(network.stages)}
    channels = {channel.name: number for number, channel in enumerate(network.channels)}
    tracks = [graph.ends[n][0] for n, channel in enumerate(network.channels) if not channel.source]
    for layer in design.layers:
        if layer.name in channels:
            tracks.append(graph.ends[channels[layer.name]][1])
            continue
        stage = stages[layer.name]
        own = range(len(layer.op.in_streams), len(network.stages[stage].schedule.lengths))
        tracks += [graph.tracks[Track(stage, number)] for number in own]
    places = {layer.name: place for place, layer in enumerate(design.layers)}

    def witness(cycle: Cycle) -> Witness:
        waits = tuple((places[wait.layer], wait.number) for wait in cycle.waits)
        return Witness(waits, cycle.hops, cycle.events)

    return Certificate(
        period,
        tuple(times[track] for track in tracks),
        witness(plan.pace.cycle) if plan.pace.cycle else None,
        plan.minimal.limit if plan.is_minimal else None,
        {places[network.channels[n].name]: witness(cycle) for n, cycle in plan.binding.items()},
    )
