"""Read an ONNX model as a graph."""
