"""Everything that the page shows of a build."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leeboard.artifacts.facts import host_nodes_of, ports_of
from leeboard.diagnostics.finding import SEVERITIES, Finding
from leeboard.diagnostics.wording import described
from leeboard.interop.inferred_contract import contract_for_step
from leeboard.invariants.contract import Contract
from leeboard.report.graphs import read_scope
from leeboard.report.hardware import read_hardware
from leeboard.report.lineage import Lineage
from leeboard.report.records import BuildView, FindingView, StepView
from leeboard.report.sources import Stage, read_source
from leeboard.support.errors import LeeboardError


def view_build(folder: Path, prove: bool = False) -> BuildView:
    source, lineage = read_source(folder, prove), Lineage()
    steps = [_follow(stage, lineage) for stage in source.stages]
    names = [{t.name for t in g.tensors} | {n.name for n in g.nodes} for g in lineage.graphs]
    shown = [names[step.graph] for step in steps]
    findings = [_placed(finding, None, shown) for finding in source.loose]
    for column, stage in enumerate(source.stages):
        findings += [_placed(finding, column, shown) for finding in stage.findings]
    findings.sort(key=lambda view: SEVERITIES.index(view.finding.severity))
    hardware, gaps = read_hardware(source.root, lineage.scope.graph if lineage.scope else None)
    manifest, hosted = source.manifest, None
    try:
        hosted = manifest and host_nodes_of(source.root, manifest)
    except LeeboardError as error:
        gaps.append(f"The host's nodes are left out: {error.cause}")
    return BuildView(
        source.title,
        source.status,
        source.facts,
        (*source.gaps, *gaps),
        tuple(steps),
        tuple(lineage.graphs),
        tuple(findings),
        hardware,
        manifest.clock_ns if manifest else None,
        (manifest and ports_of(source.root, manifest)) or (),
        hosted or (),
    )


def _follow(stage: Stage, lineage: Lineage) -> StepView:
    before = lineage.scope
    after = read_scope(stage.path) if stage.path else before
    contract = stage.contract or Contract()
    if stage.contract is None and after:
        contract = contract_for_step(stage.step, (before or after).graph, after.graph)
    if after and after is not before:
        lineage.add(after, contract, stage.findings)
    graph, words = len(lineage.graphs) - 1, tuple(sorted(contract.words))
    proof = _proof_of(stage.proof) if stage.proof else ()
    return StepView(stage.step, stage.detail, graph, words, stage.seconds, stage.passes, *proof)


def _proof_of(proof: Mapping[str, Any]) -> tuple[str, str]:
    """The word that the page shows, and what that rests on."""
    if proof["verdict"] == "proved":
        return "proved", "equal on every input" + ", apart from ties" * (not proof.get("exact"))
    return "sampled" if proof["verdict"] == "unknown" else "refuted", str(proof.get("reason"))


def _placed(finding: Finding, column: int | None, shown: Sequence[set[str]]) -> FindingView:
    """The finding with the last column, up to its own, that shows its tensor or node."""
    earlier = range(len(shown) - 1 if column is None else column, -1, -1)
    showing = (place for place in earlier if shown[place] & {finding.tensor, finding.node})
    return FindingView(finding, column, next(showing, None), described(finding))
