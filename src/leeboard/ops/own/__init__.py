"""The ops that neither QONNX nor FINN has, in domains of our own."""
