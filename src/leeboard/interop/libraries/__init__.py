"""How each library runs its passes, so that Leeboard runs them as their own callers do.

No module here imports its library until it is handed a pass of it.
"""

from leeboard.interop.libraries import functions, onnx_ir, onnxruntime, onnxscript, onnxslim
from leeboard.interop.libraries.adapter import Adapter


def library_adapter(target: object) -> Adapter | None:
    """The adapter of an object that some library takes for a pass; None for any other."""
    adapters = (each.adapter_of(target) for each in (onnxscript, onnx_ir, onnxslim, onnxruntime))
    return next(filter(None, adapters), None)


def adapter_of(target: object) -> Adapter | None:
    """The adapter of a library's pass, or of a function of a model."""
    return library_adapter(target) or (functions.adapter_of(target) if callable(target) else None)
