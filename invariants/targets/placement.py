"""Deciding where each node runs: first by its own merits, then by where its neighbours are."""

from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import NamedTuple

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.codes.hardware import TargetLimit
from leeboard.diagnostics.finding import Finding, Severity
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.invariants.causes import first_few
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.targets.kernels import Kernels
from leeboard.invariants.targets.limits import Excess, excesses, op_name
from leeboard.invariants.targets.report import Place, Placement, TargetReport
from leeboard.invariants.targets.target import Target
from leeboard.invariants.targets.traits import Facts, is_product


class _Verdict(NamedTuple):
    node: FrozenNode
    place: Place
    excess: Excess | None = None


def check_target(snapshot: Snapshot, target: Target) -> TargetReport:
    """An error for what the back end refuses, and a note for what it leaves to the host."""
    facts = Facts(snapshot.main)
    findings = list(_version_findings(snapshot.model, target))
    kernels = Kernels(snapshot) if target.kernels else None
    if kernels and kernels.version_refusal:
        message = f"{target.name} refuses the model's IR version or opsets"
        findings.append(TargetLimit.finding(message, why=kernels.version_refusal))
        refusal = Excess("the model's versions are refused")
        rows = (_row(_Verdict(node, "refused", refusal)) for node in snapshot.main.nodes)
        return TargetReport(target.name, tuple(rows), tuple(findings))
    verdicts = [
        _judge(node, target, facts, kernels)
        for node in snapshot.main.nodes
        if kernels or not facts.fixed.issuperset(node.outputs)
    ]
    if target.host == "ends":
        verdicts = _keep_in_one_piece(verdicts)
    if verdicts and all(verdict.place == "host" for verdict in verdicts):
        severity: Severity = "error" if target.host == "ends" else "warning"
        why = "every node stays on the host"
        findings.append(
            TargetLimit.finding(f"nothing runs on {target.name}", severity=severity, why=why)
        )
    findings += _grouped(verdicts, target)
    findings.sort(key=lambda finding: finding.severity != "error")
    return TargetReport(target.name, tuple(map(_row, verdicts)), tuple(findings))


def _judge(node: FrozenNode, target: Target, facts: Facts, kernels: Kernels | None) -> _Verdict:
    fallback: Place = "refused" if target.host == "nowhere" else "host"
    found: list[tuple[Place, Excess]] = []
    if kernels:
        found += [(fallback, excess) for excess in [kernels.excess(node)] if excess]
    else:
        inner = [each for graph in node.subgraphs for part in graph.walk() for each in part.nodes]
        for name in map(op_name, (node, *inner)):
            if name not in target.ops and name != "Constant":
                return _Verdict(node, fallback, Excess(f"{name} is not among its ops"))
    for limit in target.limits:
        place: Place = "refused" if limit.otherwise == "refuse" else fallback
        for excess in excesses(limit, node, facts):
            reason = limit.why if limit.why and not excess.unknown else excess.reason
            found.append((place, excess._replace(reason=reason)))
    if not found:
        return _Verdict(node, "accelerator")
    place, excess = min(found, key=lambda entry: (entry[1].unknown, entry[0] != "refused"))
    return _Verdict(node, "accelerator" if excess.unknown else place, excess)


def _keep_in_one_piece(verdicts: Sequence[_Verdict]) -> list[_Verdict]:
    """The accelerator is one region around the matrix products, which data enters only once."""
    cores = {
        index
        for index, (node, place, _) in enumerate(verdicts)
        if place == "accelerator" and is_product(node)
    }
    hosted = {index for index, verdict in enumerate(verdicts) if verdict.place == "host"}
    below, above = _spread(verdicts, cores, forward=True), _spread(verdicts, cores, forward=False)
    region = below | above
    region -= _spread(verdicts, hosted & below - above, forward=True)
    region -= _spread(verdicts, hosted & above - below, forward=False)
    cut_off = "a node on the host separates it from the matrix products"
    settled = list(verdicts)
    for index, (node, place, excess) in enumerate(verdicts):
        if excess and index in hosted & below & above:
            reason = f"{excess.reason}, and it lies between layers of the accelerator"
            settled[index] = _Verdict(node, "refused", excess._replace(reason=reason))
        elif place == "accelerator" and index not in region:
            reason = cut_off if cores else "no matrix product runs on the accelerator"
            settled[index] = _Verdict(node, "host", Excess(reason))
    return settled


def _spread(verdicts: Sequence[_Verdict], start: set[int], *, forward: bool) -> set[int]:
    """`start`, and the nodes that depend on it; or, backwards, those that it depends on."""
    reached, tensors = set(start), set[str]()
    order = range(len(verdicts))
    for index in order if forward else reversed(order):
        node = verdicts[index].node
        entering, leaving = (node.reads, node.outputs) if forward else (node.outputs, node.reads)
        if index in start or not tensors.isdisjoint(entering):
            reached.add(index)
            tensors.update(filter(None, leaving))
    return reached


def _row(verdict: _Verdict) -> Placement:
    node, place, excess = verdict
    why = ""
    if excess:
        why = f"not checked: {excess.reason}" if excess.unknown else excess.reason
        why += f" ({excess.detail})" if excess.detail else ""
    return Placement(node.label, node.op_type, place, why)


def _grouped(verdicts: Sequence[_Verdict], target: Target) -> Iterator[Finding]:
    """One finding for all the nodes that share a place and a reason."""
    groups: dict[tuple[Place, str], list[tuple[FrozenNode, Excess]]] = {}
    for node, place, excess in verdicts:
        if excess:
            groups.setdefault((place, excess.reason), []).append((node, excess))
    for (place, reason), ((node, excess), *others) in groups.items():
        message = {
            "refused": f"{target.name} refuses {node.label}",
            "host": f"{node.label} stays on the host",
            "accelerator": f"{node.label} was not checked against every limit of {target.name}",
        }[place]
        yield (NotChecked if excess.unknown else TargetLimit).finding(
            f"{message}: {excess.detail}" if excess.detail else message,
            severity="error" if place == "refused" else "note",
            tensor=excess.tensor or next(iter(node.outputs), None),
            node=node.label,
            why=reason,
            fix=TargetLimit.fix if place == "refused" else None,
            effects=first_few([f"likewise {other.label}" for other, _ in others]),
        )


def _version_findings(model: FrozenModel, target: Target) -> Iterator[Finding]:
    opset = model.opsets.get("")
    if opset is not None and not (target.min_opset or 0) <= opset <= (target.max_opset or opset):
        opsets = f"{target.min_opset or 1} to {target.max_opset or 'the newest'}"
        yield TargetLimit.finding(
            f"{target.name} refuses opset {opset}",
            why=f"it reads opsets {opsets}",
            fix="export the model with such an opset, or convert it with onnx.version_converter",
        )
    if model.ir_version > (target.max_ir_version or model.ir_version):
        yield TargetLimit.finding(
            f"{target.name} refuses IR version {model.ir_version}",
            why=f"it reads IR versions up to {target.max_ir_version}",
            fix=f"set model.ir_version = {target.max_ir_version} before saving",
        )
    for package, versions in target.tools.items():
        if problem := _tool_problem(package, versions):
            yield TargetLimit.finding(
                f"{target.name} needs {package}{versions}, but {problem}",
                why=f"it needs {package}{versions}",
                fix=f"install '{package}{versions}'",
            )


def _tool_problem(package: str, versions: str) -> str | None:
    from packaging.specifiers import SpecifierSet

    try:
        installed = metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return "it is not installed"
    fits = SpecifierSet(versions).contains(installed, prereleases=True)
    return None if fits else f"{installed} is installed"
