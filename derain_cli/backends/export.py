"""Turning a model into an ONNX graph that carries its spec."""

import copy
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from derain_cli.backends.fast_layers import Enlarging, Reducing, use_fast_layers
from derain_cli.backends.onnx_backend import UNSEALED, graph_inputs, sealed
from derain_cli.backends.quantisation import quantise
from derain_cli.models.description import CHECKSUM_KEY, FORMAT_VERSION, METADATA_KEY
from derain_cli.models.guide import CHANNELS as GUIDE_CHANNELS
from derain_cli.models.registry import REGISTRY
from derain_cli.motion.candidates import NO_DIFFERENCE
from derain_cli.motion.planes import BLOCK_CHANNELS
from derain_cli.networks.guidance import with_guide
from derain_cli.networks.network import AnySize, blurred, padding_to
from derain_cli.networks.temporal import CHANNELS, LEVELS_PER_UNIT, Temporal
from derain_cli.networks.weights import Model

OPSET = 20
FREE_AXES = {
    "picture": {0: "count", 2: "height", 3: "width"},
    "guide": {0: "count", 2: "guide_height", 3: "guide_width"},
    "blocks": {0: "count", 1: "height", 2: "width"},
}
# Against rounding. Clipping more cuts the rounding noise, but heavy rain needs most of its range.
CLIPPING_COSTS = {"snow": 0.5, "rain": 6, "both": 2}
FADE_CELL = 4
NOISE, SIGNAL = 1 / 255, 2.5 / 255  # local root mean squares of a change, chosen on training photos


class Faded(nn.Module):
    """Drops changes that are locally as faint as the rounding noise of 8-bit arithmetic."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.reduce, self.enlarge = network, Reducing(FADE_CELL), Enlarging(FADE_CELL)

    def forward(self, pictures: Tensor, *guide: Tensor) -> Tensor:
        change = self.network(pictures, *guide) - pictures
        strength = blurred(self.reduce(change * change).mean(dim=1, keepdim=True), 3).sqrt()
        share = ((strength - NOISE) / (SIGNAL - NOISE)).clamp(0, 1)
        return pictures + change * self.enlarge(share)


class PictureGraph(AnySize):
    def forward(self, pictures: Tensor, guide: Tensor | None = None) -> Tensor:
        if guide is not None:  # the default one has to serve a whole batch
            guide = guide + torch.zeros_like(pictures[:, :1, :1, :1])
        return super().forward(pictures, guide).clamp(0, 1)


class BlocksGraph(nn.Module):
    """Takes blocks as they are made, in 8 bits with channels last: there are too many to convert twice."""

    def __init__(self, network: Temporal, size_multiple: int) -> None:
        super().__init__()
        self.network, self.size_multiple = network, size_multiple

    def forward(self, blocks: Tensor) -> Tensor:
        height, width = blocks.shape[1:3]
        padded = functional.pad(blocks, (0, 0, *padding_to(self.size_multiple, height, width)), "replicate")
        inputs = padded, torch.tensor(1 / LEVELS_PER_UNIT), torch.tensor(NO_DIFFERENCE, dtype=torch.uint8)
        levels = torch.onnx.ops.symbolic("DequantizeLinear", inputs, dtype=torch.float32, shape=padded.shape)
        change = self.network.change(levels).narrow(1, 0, height).narrow(2, 0, width)
        return (blocks[..., :BLOCK_CHANNELS] / 255 + change).clamp(0, 1)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser give advice that is meant for us, not for our users."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)


def _to_trace(model: Model, int8: bool) -> tuple[nn.Module, dict[str, Tensor]]:
    """The graph as a module, and an example of each of its inputs."""
    spec, network = model.spec, copy.deepcopy(model.network).eval()
    network.fold_batch_norm()
    if int8:
        use_fast_layers(network)
    if isinstance(network, Temporal):
        return BlocksGraph(network, spec.size_multiple), {"blocks": torch.zeros(2, 75, 99, CHANNELS, dtype=torch.uint8)}
    examples = {"picture": torch.zeros(2, 3, 75, 99)}
    if spec.guided:
        examples["guide"] = torch.zeros(2, GUIDE_CHANNELS, 19, 25)
    if int8:
        return PictureGraph(Faded(network), max(spec.size_multiple, FADE_CELL)), examples
    return PictureGraph(network, spec.size_multiple), examples


def _feed(model: Model, sample: np.ndarray) -> dict[str, np.ndarray]:
    if not model.spec.guided:
        return graph_inputs(model.spec, sample)
    picture, guide = with_guide(model.network, torch.from_numpy(sample).permute(2, 0, 1)[None] / 255)
    assert guide is not None
    return {"picture": picture.contiguous().numpy(), "guide": guide.contiguous().numpy()}


def export_graph(model: Model, calibration: Sequence[np.ndarray] = ()) -> bytes:
    """An ONNX file: in float32, or in int8 if there are training samples' inputs to calibrate on."""
    spec = model.spec
    module, examples = _to_trace(model, bool(calibration))
    with _quietly():
        program = torch.onnx.export(
            module.eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=["chances" if spec.detects else "restored"],
            dynamic_shapes=[FREE_AXES[name] for name in examples],
            opset_version=OPSET,
            verbose=False,
        )
        assert program is not None
        graph = program.model_proto
        _forget_origins(graph.graph)
        if calibration:
            feeds = [_feed(model, sample) for sample in calibration]
            graph = quantise(graph, feeds, CLIPPING_COSTS[spec.kind], clip_only_hidden=spec.uses_time)
    if spec.guided:  # a default, which makes the input optional
        graph.graph.initializer.append(
            numpy_helper.from_array(np.zeros((1, GUIDE_CHANNELS, 1, 1), np.float32), "guide")
        )
    if REGISTRY[model.architecture].stored_in_half:
        _store_in_half(graph.graph)
    record = {"precision": "int8" if calibration else "float32", "source_sha256": model.checksum, **asdict(spec)}
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps({"version": FORMAT_VERSION, **record})})
    # Joined protobuf messages merge, and this way the checksum is last.
    checksum = onnx.ModelProto(metadata_props=[onnx.StringStringEntryProto(key=CHECKSUM_KEY, value=UNSEALED.decode())])
    return sealed(graph.SerializeToString() + checksum.SerializeToString())


def _store_in_half(graph: onnx.GraphProto) -> None:
    """ONNX Runtime widens the filters again as it loads them."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, stored = tensor.name, f"{tensor.name}_half"
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), stored))
            graph.node.insert(0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))


def _forget_origins(graph: onnx.GraphProto) -> None:
    """The exporter records stack traces, which would publish the user's paths."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
