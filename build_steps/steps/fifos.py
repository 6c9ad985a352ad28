"""Sizing and inserting the FIFOs."""

from collections.abc import Iterator
from dataclasses import dataclass

from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BuildConfig
from leeboard.diagnostics.codes.hardware import FifoDepth
from leeboard.diagnostics.finding import Finding
from leeboard.hardware.sizing import CERTIFICATE_KEY
from leeboard.hardware.sizing.certify import certify
from leeboard.hardware.sizing.cycles import plain_number
from leeboard.hardware.sizing.plan import Plan, Shortfall, plan_fifos
from leeboard.hardware.sizing.report import sizing_report
from leeboard.invariants.rules.fifo_deadlock import FifoDeadlock
from leeboard.passes.base import Pass
from leeboard.passes.fifo.insert_dwc import InsertDWC
from leeboard.passes.fifo.insert_fifo import InsertFIFO
from leeboard.passes.fifo.remove_fifo import RemoveFIFO
from leeboard.passes.fifo.size_line_buffers import SizeLineBuffers
from leeboard.passes.rewriter import Rewriter


def step_set_fifo_depths(build: Build) -> None:
    """Insert width converters, and the smallest FIFOs that keep the frame rate, with a proof."""
    build.passes.run(RemoveFIFO(), SizeLineBuffers(), InsertDWC())
    # The check of the certificate needs much memory too, so the sizer's is released first.
    build.passes.run(SaveCertificate(_insert_fifos(build)))


@dataclass(frozen=True)
class SaveCertificate(Pass):
    """Puts the certificate in the model's metadata, where the rule `fifo-certificate` checks it."""

    text: str

    def run(self, rewriter: Rewriter) -> None:
        rewriter.model.metadata_props[CERTIFICATE_KEY] = self.text
        rewriter.count_edit()


def _insert_fifos(build: Build) -> str:
    """Returns their certificate."""
    config, design = build.config, build.design
    target = config.fifo_target_fps and 1e9 / config.synth_clk_period_ns / config.fifo_target_fps
    plan = plan_fifos(
        design,
        config.fifo_depths,
        target_cycles=target,
        tradeoff=config.fifo_tradeoff,
        exhaustive=config.fifo_exhaustive,
    )
    build.folder.write_json("report/fifo_sizing.json", sizing_report(plan, design))
    build.report([*_setting_findings(plan, config), *(_judged(plan, s) for s in plan.shortfalls)])
    build.passes.run(SizeLineBuffers(plan.spare_words), InsertFIFO(plan.depths_by_tensor))
    return certify(plan, build.design).to_text()


def _setting_findings(plan: Plan, config: BuildConfig) -> Iterator[Finding]:
    assert plan.best.period is not None
    best_fps = 1e9 / config.synth_clk_period_ns / plan.best.period
    if config.fifo_target_fps and config.fifo_target_fps > best_fps * (1 + 1e-9):
        yield FifoDepth.finding(
            f"no FIFO depths reach fifo_target_fps = {config.fifo_target_fps:g}: the slowest layer "
            f"allows {best_fps:g} frames a second, and the FIFOs are sized for that",
            fix="fold the layers for a higher rate, with target_fps",
        )
    if not config.auto_fifo_depths:
        yield FifoDepth.finding(
            "auto_fifo_depths is off, but each link that fifo_depths leaves out is still sized",
            severity="note",
            why="depths that were chosen for FINN's layers do not carry over to Leeboard's",
        )


def _judged(plan: Plan, shortfall: Shortfall) -> Finding:
    channel, depth = plan.network.channels[shortfall.channel], plan.depths[shortfall.channel]
    period, cycle = shortfall.pace.period, shortfall.pace.cycle
    assert cycle is not None
    effect = "deadlocks the design"
    if period is not None:
        loss = float(100 * (1 - plan.minimal.limit / period))
        slow, wanted = (round(plain_number(each), 2) for each in (period, plan.minimal.limit))
        share = f"{loss:.3g}%" if loss >= 0.01 else "under 0.01%"
        effect = f"costs {share} of the frame rate ({slow} cycles a frame, not {wanted})"
    return (FifoDeadlock if period is None else FifoDepth).finding(
        f"{channel.name} at depth {depth} {effect}; this FIFO needs {shortfall.needs}",
        tensor=channel.tensor,
        node=channel.name,
        before=str(shortfall.needs),
        after=str(depth),
        why=f"{', '.join(plan.network.stage_names(cycle.layers))} wait for each other",
        fix=f"give it {shortfall.needs} or more in fifo_depths, or leave it out",
    )
