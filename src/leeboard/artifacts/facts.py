"""What a build folder says of its accelerator's surroundings: the ports, and the host's nodes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leeboard.artifacts.folder import PARENT, checkpoint
from leeboard.artifacts.manifest import Manifest
from leeboard.artifacts.network import interface_of
from leeboard.graph.bridges import freeze
from leeboard.graph.partitions import PARTITION_OP
from leeboard.hardware.design import read_design
from leeboard.hardware.rtl.stitch import axi_ports
from leeboard.support.documents import read_document
from leeboard.support.errors import LeeboardError


def stored_report(root: Path, name: str) -> Mapping[str, Any]:
    """Empty if the build did not get as far."""
    path = root / "report" / f"{name}.json"
    return read_document(path, "report").data if path.is_file() else {}


def ports_of(root: Path, manifest: Manifest) -> list[dict[str, Any]] | None:
    if not _is_partitioned(manifest):
        return None
    try:
        design = read_design(freeze(root / checkpoint(manifest.steps[-1].name)))
    except LeeboardError:
        return None
    return [
        {
            "name": name,
            "direction": "output" if link.source else "input",
            "datatype": link.stream.datatype.name,
            "shape": list(link.stream.shape),
            "width_bits": 8 * interface_of(manifest).port_bytes(link.stream),
        }
        for name, link in axi_ports(design).items()
    ]


def host_nodes_of(root: Path, manifest: Manifest) -> list[dict[str, str]] | None:
    if not _is_partitioned(manifest):
        return None
    stored: list[dict[str, str]] | None = stored_report(root, "host_nodes").get("host_nodes")
    if stored is not None:
        return stored
    why = "the release that made this build recorded no reason"
    on_host = (node for node in freeze(root / PARENT).graph.nodes if node.op_type != PARTITION_OP)
    return [{"name": node.label, "op": node.op_type, "why": why} for node in on_host]


def _is_partitioned(manifest: Manifest) -> bool:
    return any(step.name == "step_create_dataflow_partition" for step in manifest.steps)
