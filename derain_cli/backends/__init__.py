"""Running a network on arrays, with torch or ONNX Runtime."""
