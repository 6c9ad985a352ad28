"""Putting data, scripts and styles into one file that loads nothing and runs only its own code."""

import base64
import hashlib
import html
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

from leeboard import __version__
from leeboard.diagnostics.wording import printable
from leeboard.report.build import view_build
from leeboard.report.trace_records import MAX_PAIRS, StageResult, TensorError

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("page.css", "views.css")
_SHARED = ("dom.js", "charts.js")
_BUILD_SCRIPTS = (
    *("model.js", "layout.js", "viewport.js", "graph.js", "timeline.js"),
    *("findings.js", "inspector.js", "design.js", "layers.js", "fifos.js", "choices.js"),
    *("address.js", "build.js"),
)
# A long trace shares this many pairs among its tensors, which keeps the page to a few megabytes.
_ALL_PAIRS = 150_000


def render_build(root: Path, prove: bool = False) -> str:
    """The page for an output folder of Leeboard, FINN or finn-plus, or a folder of steps."""
    view = view_build(root, prove)
    return _page(view.title, view, _BUILD_SCRIPTS)


def render_trace(
    tensors: Sequence[TensorError], name_a: str, name_b: str, stages: Sequence[StageResult] = ()
) -> str:
    """The page for a comparison of `name_b` with its reference, `name_a`, in graph order."""
    limit = max(2, min(MAX_PAIRS, _ALL_PAIRS // max(1, len(tensors))))
    thinned = [replace(tensor, pairs=_thin(tensor.pairs, limit)) for tensor in tensors]
    data = {"a": name_a, "b": name_b, "tensors": thinned, "stages": list(stages)}
    return _page(f"{name_b} against {name_a}", data, ("trace.js",))


def _thin(pairs: Sequence[tuple[float, float]], limit: int) -> tuple[tuple[float, float], ...]:
    """An even sample that keeps the worst pair."""
    kept = list(pairs)
    if len(kept) > limit:
        worst = max(
            kept, key=lambda pair: math.inf if math.isnan(d := pair[0] - pair[1]) else abs(d)
        )
        kept = [worst, *(kept[n * len(kept) // limit] for n in range(1, limit))]
    return tuple((float(f"{a:.9g}"), float(f"{b:.9g}")) for a, b in kept)


def _page(title: str, data: object, scripts: Sequence[str]) -> str:
    script = "".join(map(_asset, (*_SHARED, *scripts)))
    style = "".join(map(_asset, _STYLES))
    # Without `<`, no name can end the element that holds the data, or open a comment in it.
    document = json.dumps(_plain(data), separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        title=html.escape(printable(title)),
        version=html.escape(__version__),
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:",
        style=style,
        script=script,
        data=document.replace("<", "\\u003c"),
    )


def _plain(value: Any) -> Any:
    """Records as JSON, in which no string can hide or reorder text, and every number is valid."""
    if isinstance(value, str):
        return value if value.isprintable() else "\n".join(map(printable, value.split("\n")))
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, dict) or hasattr(value, "__dataclass_fields__"):
        fields = value if isinstance(value, dict) else vars(value)
        return {key: _plain(item) for key, item in fields.items()}
    # JavaScript's Number() reads "NaN" and "Infinity" back.
    return float(value) if math.isfinite(value) else json.dumps(float(value))


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
