"""The host's nodes, as steps on whole batches. Every tensor has an axis of samples first."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .description import Array, DriverError

CONSTANTS = "constants.npz"
Step = Mapping[str, Any]

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in (
        *("add", "subtract", "multiply", "divide", "minimum", "maximum", "negative", "absolute"),
        *("floor", "ceil", "rint", "trunc", "sign", "greater_equal", "where"),
    )
}


class HostSteps:
    """Runs steps. `folder` holds their constants, and a model for each node that numpy lacks."""

    def __init__(self, folder: Path, steps: Sequence[Step]) -> None:
        try:
            with np.load(folder / CONSTANTS, allow_pickle=False) as stored:
                self._constants = {name: stored[name][np.newaxis] for name in stored.files}
        except (OSError, ValueError) as error:
            raise DriverError(
                f"cannot read {folder / CONSTANTS}: {error}", "copy the whole driver folder again"
            ) from error
        self._sessions = {s["model"]: _session(folder, s) for s in steps if s["op"] == "onnx"}

    def run(self, steps: Sequence[Step], given: Mapping[str, Array]) -> dict[str, Array]:
        """The given tensors, the constants, and all that the steps make."""
        values = {**self._constants, **given}
        for step in steps:
            operands = [values[name] for name in step["inputs"]]
            with np.errstate(all="ignore"):
                is_model = step["op"] == "onnx"
                results = self._model(step, operands) if is_model else [_apply(step, operands)]
            values.update(zip(step["outputs"], results))
        return values

    def _model(self, step: Step, operands: Sequence[Array]) -> list[Array]:
        session = self._sessions[step["model"]]
        names = [entry.name for entry in session.get_inputs()]
        results = []
        for sample in range(len(operands[0])):
            feed = {name: np.array(each[sample], order="C") for name, each in zip(names, operands)}
            results.append(session.run(None, feed))
        return [np.stack(column) for column in zip(*results)]


def _apply(step: Step, operands: Sequence[Array]) -> Array:
    op, first = step["op"], operands[0]
    if op == "reshape":
        return first.reshape(len(first), *step["shape"])
    if op == "transpose":
        return first.transpose(0, *(axis + 1 for axis in step["axes"]))
    if op == "cast":
        return first.astype(step["dtype"])
    if op == "take":
        return np.asarray(first.reshape(len(first), -1)[:, operands[1][0]])
    if op == "concatenate":
        samples = max(map(len, operands))
        parts = [np.broadcast_to(each, (samples, *each.shape[1:])) for each in operands]
        return np.concatenate(parts, step["axis"] + 1)
    if op == "count_thresholds":
        counts = np.zeros(first.shape, first.dtype)
        for column in operands[1][0].T:
            counts += first >= column
        return counts
    rank = max(each.ndim for each in operands)
    aligned = (x.reshape(len(x), *[1] * (rank - x.ndim), *x.shape[1:]) for x in operands)
    return np.asarray(_ELEMENTWISE[op](*aligned))


def _session(folder: Path, step: Step) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise DriverError(
            f"the host's node {step['node']} needs onnxruntime", "pip install onnxruntime"
        ) from error
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        model = (folder / step["model"]).read_bytes()
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise DriverError(
            f"onnxruntime cannot load the host's node {step['node']}: {error}",
            "copy the whole driver folder again, or install a newer onnxruntime",
        ) from error
