"""The libraries that run code, each on a tiny job, and the ONNX versions that onnxruntime reads."""

from collections.abc import Callable, Iterator, Set
from pathlib import Path
from typing import Literal

from leeboard.debug.doctor.diagnosis import Diagnosis, gist

# Every supported onnxruntime reads these.
_PLAIN_IR, _PLAIN_OPSET = 7, 13


def examine_runtimes(usable: Set[str], model: Path | None) -> Iterator[Diagnosis]:
    """`usable` names the packages that load."""
    yield _try("llvmlite", {"llvmlite", "numpy"} - usable, _compile_a_loop, "compiles a loop")
    runtime = _try("onnxruntime", {"numpy", "onnx", "onnxruntime"} - usable, _run_a_node, "runs")
    yield runtime
    if runtime.status == "ok":
        yield from _examine_versions(model)
    else:
        yield Diagnosis("runtimes", "ONNX versions", "skipped", "it needs onnxruntime to run")


def _try(name: str, lacking: Set[str], job: Callable[[], bool], done: str) -> Diagnosis:
    if lacking:
        return Diagnosis("runtimes", name, "skipped", f"it needs {', '.join(sorted(lacking))}")
    try:
        if job():
            return Diagnosis("runtimes", name, "ok", done)
        problem = "it gave a wrong answer"
    except Exception as error:  # these libraries' errors share no base class
        problem = gist(str(error))
    fix = f"pip install --upgrade --force-reinstall {name}"
    return Diagnosis("runtimes", name, "error", f"a tiny job failed: {problem}", fix)


def _product(left: int, right: int) -> int:
    return left * right


def _compile_a_loop() -> bool:
    from leeboard.hardware.sizing.native import NativeLoop

    return NativeLoop(_product, (0, 0))(6, 7) == 42


def _run_a_node() -> bool:
    import numpy as np

    from leeboard.graph.frozen import FrozenNode
    from leeboard.ops.runtime import run_standard

    node = FrozenNode("Relu", ("x",), ("y",), {})
    (result,) = run_standard(node, {"x": np.array([-1, 2], np.float32)}, {"": _PLAIN_OPSET})
    return bool(result.tolist() == [0, 2])


def _examine_versions(model: Path | None) -> Iterator[Diagnosis]:
    import onnx

    from leeboard.graph.io import load_proto

    # Leeboard sets its own versions, so only other people's code meets this mix.
    defaults = onnx.IR_VERSION, onnx.defs.onnx_opset_version()
    fix = "pass ir_version={ir} and opset {opset} to make_model, or upgrade onnxruntime"
    yield _judge("onnx's defaults", *defaults, "warning", fix)
    if model is not None:
        proto = load_proto(model, external_data=False)
        opsets = [entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")]
        fix = "export it with at most opset {opset} and IR version {ir}, or upgrade onnxruntime"
        yield _judge(str(model), proto.ir_version, max(opsets, default=_PLAIN_OPSET), "error", fix)


def _judge(
    name: str, ir_version: int, opset: int, severity: Literal["warning", "error"], fix: str
) -> Diagnosis:
    from leeboard.ops.runtime import loads_versions

    newest_ir = _newest(_PLAIN_IR, lambda version: loads_versions(version, _PLAIN_OPSET))
    newest_opset = _newest(_PLAIN_OPSET, lambda version: loads_versions(_PLAIN_IR, version))
    limits = (("IR version", ir_version, newest_ir), ("opset", opset, newest_opset))
    excess = [
        f"{what} {version} is too new for onnxruntime, which reads up to {newest}"
        for what, version, newest in limits
        if version > newest
    ]
    if not excess:
        detail = f"onnxruntime reads IR version {ir_version} and opset {opset}"
        return Diagnosis("runtimes", name, "ok", detail)
    remedy = fix.format(ir=newest_ir, opset=newest_opset)
    return Diagnosis("runtimes", name, severity, "; ".join(excess), remedy)


def _newest(known: int, loads: Callable[[int], bool]) -> int:
    """With ALLOW_RELEASED_ONNX_OPSET_ONLY=0 any opset loads, so the search is capped."""
    return next((version for version in range(known, 100) if not loads(version + 1)), 100)
