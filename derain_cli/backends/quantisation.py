"""Static 8-bit quantisation of an ONNX graph."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

Feed = dict[str, np.ndarray]

BETWEEN_CONVOLUTIONS = {"Add", "Relu", "Clip", "Concat", "Split", "Slice", "Reshape", "Transpose"}


class _Feeds(CalibrationDataReader):
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def _inner_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The wide convolutions and what joins them. The picture itself passes by in float32, and keeps its depth."""
    filters = {tensor.name: tensor.dims for tensor in graph.initializer}
    nodes, made = [], set[str]()
    for node in graph.node:
        data = node.input if node.op_type in ("Add", "Concat") else node.input[:1]
        wide = node.op_type == "Conv" and filters.get(node.input[1], [0])[0] >= 16
        if node.op_type == "MatMul" and node.input[0] in made:  # a head, whose result is not rounded
            nodes.append(node)
        elif wide or (node.op_type in BETWEEN_CONVOLUTIONS and made.issuperset(data)):
            nodes.append(node)
            made.update(node.output)
    return nodes


def quantise(model: onnx.ModelProto, feeds: list[Feed]) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as scratch:
        quantize_static(
            model,
            Path(scratch, "int8.onnx"),
            _Feeds(feeds),
            nodes_to_quantize=[node.name for node in _inner_nodes(model.graph)],
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
            per_channel=True,
            reduce_range=True,  # 7-bit weights, since AVX2's sums of 8-bit products saturate
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        return onnx.load(Path(scratch, "int8.onnx"))
