"""Running an exported graph on the CPU with ONNX Runtime."""

import hashlib
import math
import threading
from collections.abc import Sequence
from itertools import starmap, zip_longest
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from derain_cli.backends.backend import Backend, NotFinite
from derain_cli.media.pixels import from_float, peak_of
from derain_cli.models.description import parse_metadata, reading
from derain_cli.models.spec import Spec
from derain_cli.parallel import own_cores

PICTURE_TILE, BLOCKS_TILE = 1440, 720  # each is a whole 1080p frame
UNSEALED = b"0" * 64


def sealed(graph: bytes) -> bytes:
    """The file, whose last metadata value is `UNSEALED`, with the checksum of all before it there instead."""
    body = graph.removesuffix(UNSEALED)
    return body + hashlib.sha256(body).hexdigest().encode()


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = own_cores()
    options.log_severity_level = 4  # failures reach us as exceptions
    options.enable_mem_pattern = False  # it would keep a plan for every size of picture
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores also decode and encode
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def graph_inputs(spec: Spec, tile: np.ndarray, guide: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """A photo model takes float planes; one that uses time takes its blocks as they are."""
    if spec.uses_time:
        return {"blocks": np.ascontiguousarray(tile)[None]}
    return {"picture": _planes(tile)} | ({} if guide is None else {"guide": _planes(guide)})


def _planes(tile: np.ndarray) -> np.ndarray:
    planes = np.empty((1, tile.shape[2], *tile.shape[:2]), np.float32)
    for plane, channel in zip(planes[0], cv2.split(tile), strict=True):
        np.multiply(channel, np.float32(1 / peak_of(tile.dtype)), out=plane, casting="same_kind")
    return planes


class OnnxBackend(Backend):
    at_once = 2  # cores that share a tile wait for each other at every layer, but each tile takes much memory

    def __init__(self, path: Path) -> None:
        with reading(path):
            graph = path.read_bytes()
            if graph != sealed(graph[: -len(UNSEALED)] + UNSEALED):
                raise ValueError("the checksum does not match")
            self.graph, self.opening = graph, threading.Lock()
            self.sessions: dict[int, onnxruntime.InferenceSession] = {}
            record = parse_metadata(path, self._session().get_modelmeta().custom_metadata_map)
            self.precision, self.source_checksum = record.pop("precision"), record.pop("source_sha256")
            self.spec = Spec(**record)
        self.tile = BLOCKS_TILE if self.spec.uses_time else PICTURE_TILE

    def _session(self) -> onnxruntime.InferenceSession:
        """A session's count of threads is fixed, so there is one for each share of the cores."""
        with self.opening:
            if (cores := own_cores()) not in self.sessions:
                self.sessions[cores] = open_session(self.graph)
            return self.sessions[cores]

    def __call__(self, tiles: Sequence[np.ndarray], guides: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        return list(starmap(self._run, zip_longest(tiles, guides)))  # batches only push a CPU out of its cache

    def _run(self, tile: np.ndarray, guide: np.ndarray | None) -> np.ndarray:
        ((restored,),) = self._session().run(None, graph_inputs(self.spec, tile, guide))
        if not math.isfinite(cv2.sumElems(restored.reshape(-1, restored.shape[-1]))[0]):
            raise NotFinite(self.spec.architecture)
        if tile.dtype == np.uint8:
            levels = cv2.convertScaleAbs(restored.reshape(len(restored), -1), alpha=255).reshape(restored.shape)
        else:
            levels = from_float(restored, tile.dtype) if tile.dtype == np.uint16 else restored.astype(tile.dtype)
        return levels if self.spec.uses_time else cv2.merge(list(levels))
