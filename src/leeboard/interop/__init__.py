"""Other people's flows: the contracts, logs and folders of qonnx, FINN and finn-plus."""
