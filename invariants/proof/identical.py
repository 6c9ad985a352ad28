"""Telling from the nodes alone that two graphs are one, apart from names, folding and buffers."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait

# The attributes of a layer that say how it is built, and have no part in what it computes.
_IMPLEMENTATION = frozenset(
    """PE SIMD backend preferred_impl_style resType ram_style ram_style_thresholds parallel_window
    runtime_writeable_weights inFIFODepths outFIFODepths cycles_estimate cycles_rtlsim res_estimate
    res_hls res_synth code_gen_dir_ipgen code_gen_dir_cppsim executable_path gen_top_module ip_path
    ip_vlnv ipgen_path exec_mode rtlsim_so rtlsim_trace slr mem_port partition_id device_id
    depth_trigger_bram depth_trigger_uram deep_pipeline activation_style
    clock_ns pipelining dsp_block spare_words logic_levels chained""".split()  # noqa: SIM905
)


class Meaning(NamedTuple):
    """What decides a node's outputs besides its inputs. Equal for nodes that compute alike."""

    op: tuple[object, ...]
    attrs: list[tuple[str, object]]


def meaning(node: FrozenNode, snapshot: Snapshot) -> Meaning:
    scope = snapshot.main
    skipped = _IMPLEMENTATION if is_hardware(node) else ()
    attrs = sorted((key, value) for key, value in node.attrs.items() if key not in skipped)
    version = None if node.domain else _defined_in(node, scope.opsets_of(node).get("", 0))
    bodies = snapshot.model.functions if id(node) in scope.children else ()
    given = tuple(map(bool, node.inputs)), tuple(map(bool, node.outputs))
    return Meaning((kind(node), version, given, bodies), attrs)


def are_identical(
    before: Snapshot,
    after: Snapshot,
    inputs: Iterable[tuple[str, str]],
    outputs: Iterable[tuple[str, str]],
) -> bool:
    """Whether each pair of outputs comes from the paired inputs through the same nodes."""
    known: dict[Hashable, list[tuple[object, int]]] = {}
    numbers: list[dict[str, Hashable]] = []
    pairs = list(inputs)
    for side, snapshot in enumerate((before, after)):
        scope = snapshot.main
        number: dict[str, Hashable] = {**scope.constants}
        number |= {pair[side]: ("input", place) for place, pair in enumerate(pairs)}
        for node in scope.nodes:
            if id(node) in scope.invalid or has(node, Trait.PARTITION | Trait.RANDOM):
                continue
            if not all(name in number for name in node.reads):
                continue
            if has(node, Trait.COPIES) and node.reads:
                number |= dict.fromkeys(filter(None, node.outputs), number[node.reads[0]])
                continue
            shapes = () if is_hardware(node) else tuple(map(scope.type_of, node.reads))
            key = kind(node), tuple(number[name] for name in node.reads), shapes
            alike, own = known.setdefault(key, []), meaning(node, snapshot)
            found = next((n for other, n in alike if other == own), None)
            if found is None:
                alike.append((own, found := id(node)))
            number |= {name: (found, place) for place, name in enumerate(node.outputs) if name}
        numbers.append(number)
    return all(
        old in numbers[0]
        and numbers[0][old] == numbers[1].get(new)
        and before.main.type_of(old).shape == after.main.type_of(new).shape
        for old, new in outputs
    )


def _defined_in(node: FrozenNode, opset: int) -> int:
    """The opset that last changed the op."""
    from onnx import defs

    try:
        return int(defs.get_schema(node.op_type, opset).since_version)
    except defs.SchemaError:
        return opset
