"""QONNX's custom ops. Each computes bit for bit what qonnx's own executor does."""
