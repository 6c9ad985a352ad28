"""Choosing a folding for a frame rate, for a budget, or around what a file has fixed."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

from leeboard.diagnostics.codes.hardware import CostlyFolding, OverBudget, UnreachableTarget
from leeboard.diagnostics.finding import Finding, Severity
from leeboard.hardware.design import Design
from leeboard.hardware.devices import DEFAULT_DEVICE
from leeboard.hardware.devices.device import Device
from leeboard.hardware.resources import REPORT_KEYS, Resources
from leeboard.ops.finn.image import SlidingWindow
from leeboard.passes.folding.budget import fastest_within
from leeboard.passes.folding.kinds import AttrsByNode
from leeboard.passes.folding.options import is_settled
from leeboard.passes.folding.search import Folding, Search

# 1,000 frames a second at 10 ns.
DEFAULT_CYCLES = 100_000
# A file is costly from this multiple of the area that it needs, if it wastes this much in LUTs.
_COSTLY, _WORTH_SAVING = 1.5, 2000


@dataclass(frozen=True)
class FoldingChoice:
    """`attrs` includes what was fixed; `resources` includes the width converters."""

    attrs: AttrsByNode
    cycles: int
    resources: Resources
    findings: tuple[Finding, ...] = ()


def choose_folding(
    design: Design,
    *,
    target_cycles: int | None = None,
    fixed: AttrsByNode | None = None,
    budget: Resources | None = None,
    device: Device = DEFAULT_DEVICE,
    clock_ns: float = 10.0,
) -> FoldingChoice:
    """The folding with the least estimated resources that takes `target_cycles` a frame or fewer.

    - With no target, layers that are `fixed` set the rate, and the others do not slow them.
      They set it against a slower target too, if they are most of the design.
    - With a budget alone, it is the fastest folding that fits. With a target too, it is slowed
      down only if it has to be. A budget that nothing fits is reported, and then ignored.
    - With none of these, the target is `DEFAULT_CYCLES`, and windows send one tap a cycle.
    - It keeps to the widths that Vitis HLS accepts, unless a target or `fixed` needs more.

    `clock_ns` serves only to speak of frames a second in findings.
    """
    by_tap = target_cycles is None and budget is None and not any((fixed or {}).values())
    search = Search(design, fixed or {}, device, repriced=budget is not None, by_tap=by_tap)
    fastest = search.periods[0]
    goal = _goal(search, target_cycles)
    findings = []
    if target_cycles is not None and target_cycles < fastest:
        findings.append(_unreachable(search, target_cycles, "warning", clock_ns))
    if goal is None and budget is None:
        goal = DEFAULT_CYCLES
        if goal < fastest:
            findings.append(_unreachable(search, goal, "note", clock_ns))
    cycles = search.fastest_for_vitis if goal is None else max(goal, fastest)
    folding = None if budget is None else fastest_within(search, cycles, budget)
    if folding is None:
        folding = search.cheapest(cycles if goal else max(DEFAULT_CYCLES, cycles))
    if budget is not None:
        findings += judge_budget(folding, budget, cycles if goal else None, clock_ns)
    elif any((fixed or {}).values()):
        findings += _judge_cost(folding, Search(design, {}, device), clock_ns)
    return FoldingChoice(folding.attrs, folding.cycles, folding.cost, tuple(findings))


def cycles_for(fps: float, clock_ns: float) -> int:
    """The most cycles that a frame may take at this rate."""
    return max(int(min(1e9 / clock_ns / fps, 1e18)), 1)


def rate_for(cycles: int, below: int, clock_ns: float) -> float:
    """The rate with the fewest digits that allows `cycles` a frame, and fewer than `below`."""
    exact = 1e9 / clock_ns / cycles
    rates = (float(Context(digits, ROUND_FLOOR).create_decimal(exact)) for digits in range(2, 16))
    return next(
        (fps for fps in rates if cycles <= cycles_for(fps, clock_ns) < below),
        1e9 / clock_ns / (cycles + 0.5),
    )


def _goal(search: Search, target_cycles: int | None) -> int | None:
    foldable = [layer for layer in search.design.layers if layer.op.folds]
    settled = [layer for layer in foldable if is_settled(layer.op, search.fixed[layer])]
    if not settled:
        return target_cycles
    pace = max(map(search.fewest_cycles, settled))
    if target_cycles is None or 2 * len(settled) > len(foldable):
        return pace
    return target_cycles


def _rate(cycles: int, clock_ns: float) -> str:
    rate = 1e9 / (clock_ns * max(cycles, 1))
    shown = f"{int(rate):,}" if rate >= 100 else f"{rate:.3g}"
    return f"{shown} frames a second ({cycles:,} cycles a frame)"


def _unreachable(search: Search, target: int, severity: Severity, clock_ns: float) -> Finding:
    layer = search.limiting_layer
    pinned = any(fold.attribute in search.fixed[layer] for fold in layer.op.folds)
    best = _rate(search.periods[0], clock_ns)
    why = "the folding file fixes its parallelism" if pinned else "it is fully parallel already"
    fix = f"lower the target, or {'fold it wider' if pinned else 'shorten the clock period'}"
    if search.by_tap and isinstance(layer.op, SlidingWindow):
        why, fix = "with no target, a window sends one tap a cycle", "give a target frame rate"
    return UnreachableTarget.finding(
        f"the target of {target:,} cycles a frame is out of reach: "
        f"{layer.node.label} limits the design to {best}",
        severity=severity,
        node=layer.node.name,
        why=why,
        fix=fix,
    )


def _judge_cost(given: Folding, free: Search, clock_ns: float) -> list[Finding]:
    """Compares a folding with the cheapest one of the same rate."""
    best, area = free.cheapest(max(given.cycles, free.periods[0])), free.device.area
    spent, needed = area(given.cost), area(best.cost)
    if best.cycles > given.cycles or spent < max(_COSTLY * needed, needed + _WORTH_SAVING):
        return []
    waste = {
        layer: area(o.cost) - area(best.options[layer].cost) for layer, o in given.options.items()
    }
    worst = [
        layer.node.name for layer in sorted(waste, key=lambda x: -waste[x])[:3] if waste[layer] > 0
    ]
    pairs = [(key, a, b) for key, a, b in zip(REPORT_KEYS, given.cost, best.cost) if a or b]
    slower = next((each for each in free.periods if each > given.cycles), 2 * given.cycles)
    fps = rate_for(given.cycles, slower, clock_ns)
    return [
        CostlyFolding.finding(
            f"the folding file takes {spent / needed:.1f} times the area of automatic folding, "
            f"at the same {_rate(given.cycles, clock_ns)}",
            why=", ".join(f"{a:,} {key} against {b:,}" for key, a, b in pairs)
            + (f"; most of it in {', '.join(worst)}" if worst else ""),
            fix=f"leave out the file, and give --target-fps {fps:.15g}",
        )
    ]


def judge_budget(
    folding: Folding, budget: Resources, goal: int | None, clock_ns: float
) -> list[Finding]:
    rate = _rate(folding.cycles, clock_ns)
    if excess := folding.cost.excess(budget):
        message = f"no folding fits the budget; the one chosen needs {', '.join(excess)}"
    elif goal is not None and folding.cycles > goal:
        message = f"{goal:,} cycles a frame do not fit the budget; the fastest that does is {rate}"
    else:
        return []
    return [OverBudget.finding(message, fix="choose a larger board or budget")]
