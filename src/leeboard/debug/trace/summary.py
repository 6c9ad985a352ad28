"""A trace as text for a terminal, and as a page."""

from collections import Counter
from collections.abc import Iterator

from leeboard.debug.trace.records import TensorDiff, Trace
from leeboard.diagnostics.wording import counted, printable, table
from leeboard.report import TensorError, render_trace

_MARKS = {True: "ok", False: "BROKEN", None: "left out"}


def as_text(trace: Trace, every_tensor: bool) -> str:
    lines = table([(each.name, _MARKS[each.passed], each.note) for each in trace.stages], "  ")
    tally = Counter(each.verdict for each in trace.tensors)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
    samples = counted(trace.samples, "sample")
    lines.append(printable(f"{trace.a} against {trace.b}, on {samples}: {counts}"))
    shown = [each for each in trace.tensors if every_tensor or each.mismatches]
    heads = ("node", "tensor", "verdict", "max error", "mean error", "mismatches", "SNR", "read as")
    lines += table([heads, *map(_cells, shown)], "  ") if shown else []
    lines += [printable(f"note: {note}") for note in trace.notes]
    if first := trace.first_divergence:
        stage = f", at stage {trace.broken_stage}" if trace.broken_stage else ""
        lines.append(printable(f"first divergence: {first.node or first.note}{stage}"))
        lines += table(_details(first), "  ")
    else:
        lines.append("no divergence, but for rounding ties" if "tie" in tally else "no divergence")
    return "\n".join(lines)


def as_html(trace: Trace) -> str:
    tensors = [
        TensorError(
            *(each.tensor_a, each.tensor_b, each.node, each.verdict),
            *(each.max_error, each.mean_error, each.mismatch_share, each.snr_db),
            pairs=each.points,
            note="; ".join(f"{what}: {text}" for what, text in list(_details(each))[1:]),
        )
        for each in trace.tensors
    ]
    return render_trace(tensors, trace.a, trace.b, trace.stages)


def _cells(each: TensorDiff) -> tuple[str, ...]:
    return (
        *(each.node, each.tensor_b, each.verdict),
        *(f"{each.max_error:.3g}", f"{each.mean_error:.3g}", f"{each.mismatch_share:.2%}"),
        "" if each.snr_db is None else f"{each.snr_db:.1f} dB",
        each.note,
    )


def _details(each: TensorDiff) -> Iterator[tuple[str, str]]:
    if each.tensor_b:
        yield "tensor", f"{each.tensor_b}, against {each.tensor_a} of {each.node_a}"
    if worst := each.worst:
        place = f"sample {worst.sample}, element {list(worst.index)}"
        yield "worst", f"{place}: {worst.b:.9g}, against {worst.a:.9g}"
    if each.note:
        yield "read as" if each.elements else "why", each.note
    if each.unmatched:
        yield "or in", f"{', '.join(each.unmatched)}, whose outputs have no counterpart"
