"""Static 8-bit quantisation of an ONNX graph."""

import copy
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from derain_cli.backends.onnx_backend import open_session

Feed = dict[str, np.ndarray]

VALUES_PER_FEED = 4096
WEIGHT_LEVELS = 64  # each side of zero, as `reduce_range` has them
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
        if node.op_type == "Gemm" and node.input[0] in made:  # a head, whose result is not rounded
            nodes.append(node)
        elif wide or (node.op_type in BETWEEN_CONVOLUTIONS and made.issuperset(data)):
            nodes.append(node)
            made.update(node.output)
    return nodes


def _clippable(graph: onnx.GraphProto, nodes: list[onnx.NodeProto], only_hidden: bool) -> list[str]:
    """Hidden features are those that are not of a stem, a residual sum or a head."""
    filters = {tensor.name: tensor.dims for tensor in graph.initializer}
    computed = [node for node in nodes if node.op_type in ("Conv", "Add", "Relu", "Concat")]

    def is_hidden(node: onnx.NodeProto) -> bool:
        return min(filters[node.input[1]][:2]) > 16 if node.op_type == "Conv" else node.op_type != "Add"

    return [node.output[0] for node in computed if is_hidden(node) or not only_hidden]


def _least_error_range(values: np.ndarray, clipping_cost: float) -> tuple[float, float]:
    """Clipping a few outliers leaves finer steps for all the rest."""
    rounded, shares = np.count_nonzero(values) / values.size, np.geomspace(1, 0.1, 24)

    def error(low: float, high: float) -> float:
        clipping = float(np.square(values - values.clip(low, high)).mean())
        return clipping_cost * clipping + rounded * ((high - low) / 255) ** 2 / 12

    lows, highs = min(0, values.min()) * shares, max(0, values.max()) * shares
    low = min(lows, key=lambda end: error(end, highs[0]))
    return low, min(highs, key=lambda end: error(low, end))


def _ranges(
    model: onnx.ModelProto, names: list[str], feeds: list[Feed], clipping_cost: float
) -> dict[str, tuple[float, float]]:
    probe = copy.deepcopy(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, rng = open_session(probe.SerializeToString()), np.random.default_rng(0)
    seen: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for feed in feeds:
        for name, values in zip(names, session.run(names, feed), strict=True):
            seen[name].append(values.ravel()[rng.integers(values.size, size=VALUES_PER_FEED)])
    return {name: _least_error_range(np.concatenate(parts), clipping_cost) for name, parts in seen.items()}


def _balanced(filters: np.ndarray) -> np.ndarray:
    """Rounded so that each kernel keeps its sum. Neighbouring features are alike, so its errors then cancel."""
    step = np.abs(filters).max(axis=(1, 2, 3), keepdims=True) / WEIGHT_LEVELS + 1e-20
    exact = (filters / step).reshape(*filters.shape[:2], -1)
    errors = exact - exact.round()
    excess = errors.sum(axis=2, keepdims=True).round()
    ranks = np.argsort(np.argsort(-errors * np.sign(excess)))
    return (exact.round() + np.sign(excess) * (ranks < np.abs(excess))).reshape(filters.shape) * step


def quantise(
    model: onnx.ModelProto, feeds: list[Feed], clipping_cost: float, clip_only_hidden: bool
) -> onnx.ModelProto:
    nodes = _inner_nodes(model.graph)
    clippable = _clippable(model.graph, nodes, clip_only_hidden)
    overrides = {
        name: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
        for name, (low, high) in _ranges(model, clippable, feeds, clipping_cost).items()
    }
    filters = {node.input[1] for node in nodes if node.op_type == "Conv"}
    for tensor in (tensor for tensor in model.graph.initializer if tensor.name in filters):
        tensor.CopyFrom(numpy_helper.from_array(_balanced(numpy_helper.to_array(tensor)), tensor.name))
    with tempfile.TemporaryDirectory() as scratch:
        quantize_static(
            model,
            Path(scratch, "int8.onnx"),
            _Feeds(feeds),
            nodes_to_quantize=[node.name for node in nodes],
            extra_options={"TensorQuantOverrides": overrides, "OpTypesToExcludeOutputQuantization": ["Gemm"]},
            per_channel=True,
            reduce_range=True,  # 7-bit weights, since AVX2's sums of 8-bit products saturate
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        return onnx.load(Path(scratch, "int8.onnx"))
