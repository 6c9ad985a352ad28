"""Functions that read a model's file and write another, as onnxruntime's quantisers do."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

from leeboard.graph.bridges import freeze
from leeboard.graph.samples import Feed
from leeboard.interop.libraries.adapter import Transform
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.quantisation import calibration_feeds


def on_files(convert: Callable[[str, str], object]) -> Transform:
    def run(model: onnx.ModelProto) -> onnx.ModelProto:
        with tempfile.TemporaryDirectory(prefix="leeboard-") as folder:
            source, result = Path(folder, "model.onnx"), Path(folder, "result.onnx")
            source.write_bytes(model.SerializeToString())
            convert(str(source), str(result))
            # A tool that has nothing to change may write nothing.
            return onnx.load(result) if result.exists() else model

    return run


class CalibrationReader:
    """onnxruntime's `CalibrationDataReader`, with the samples that the result is judged on."""

    def __init__(self, path: str) -> None:
        self._feeds = list(calibration_feeds(Snapshot(freeze(path))))
        self.rewind()

    def rewind(self) -> None:
        self._left = iter(self._feeds)

    def get_next(self) -> Feed | None:
        return next(self._left, None)
