"""Tiles, batches and threads give what restoring whole pictures one by one does."""

import threading
from concurrent.futures import CancelledError

import cv2
import numpy as np
import pytest
import torch
from helpers import photo, weathered, write_clip
from hypothesis import given
from hypothesis import strategies as st

from derain_cli import Restorer, WeatherfixError, restore_files
from derain_cli.backends.torch_backend import TorchBackend
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.media.video_reader import VideoReader
from derain_cli.models.spec import Spec
from derain_cli.parallel import map_ahead
from derain_cli.restore.tiling import Tiler


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def tiler(function, side, batch=0, at_once=1):
    backend = TorchBackend(Function(function), Spec("test", "snow", 4, 4, []), torch.device("cpu"), torch.float32)
    backend.batch, backend.at_once = batch, at_once
    return Tiler(backend, side)


def invert(pictures):
    return 1 - pictures


@given(
    st.lists(st.tuples(st.integers(1, 90), st.integers(1, 90), st.sampled_from(["uint8", "uint16"])), max_size=5),
    st.integers(16, 60),
    st.integers(0, 6),
    st.integers(1, 2),
)
def test_tiles_return_to_their_places(kinds, side, batch, at_once):
    rng = np.random.default_rng(0)
    pictures = [rng.integers(np.iinfo(dtype).max, size=(*size, 3), dtype=dtype) for *size, dtype in kinds * 2]
    for picture, output in zip(pictures, tiler(invert, side, batch, at_once)(pictures), strict=True):
        assert np.array_equal(output, ~picture)


def test_a_batch_holds_as_many_frames_as_fit():
    counts = []
    tiler(lambda pictures: counts.append(len(pictures)) or pictures, 64, batch=2)([photo(32, 64)] * 6)
    assert counts == [4, 2]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
@pytest.mark.parametrize("at_once", [1, 2])
def test_running_out_of_memory_retries_with_smaller_tiles(error, at_once):
    def cramped(pictures):
        if pictures.shape[3] > 200:
            raise error
        return 1 - pictures

    rgb = photo(50, 600)
    assert all(np.array_equal(each, 255 - rgb) for each in tiler(cramped, 1024, at_once=at_once)([rgb, rgb]))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_result_that_is_not_finite_is_an_error(value):
    with pytest.raises(WeatherfixError, match="not finite"):
        tiler(lambda pictures: pictures.where(pictures < 0.9, value), 64)([photo(40, 60)])


def test_frames_are_of_one_size():
    restorer = Restorer(kind="snow")
    assert restorer.frames([]) == []
    with pytest.raises(ValueError, match="one size"):
        restorer.frames([photo(8, 8), photo(8, 9)])


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_folder_matches_single_photos(tmp_path, precision):
    pictures = [weathered(photo(40 + index, 60, index), seed=index) for index in range(9)]
    for index, rgb in enumerate(pictures):
        write_rgb(tmp_path / "in" / f"{index}.png", rgb)
    restorer = Restorer(kind="snow", precision=precision)
    outcomes = restore_files(tmp_path / "in", tmp_path / "out", kind="snow", precision=precision)
    for outcome, rgb in zip(outcomes, pictures, strict=True):
        assert cv2.PSNR(read_rgb(outcome.output), restorer(rgb)) > 55


def test_a_photo_model_restores_a_video_frame_by_frame(tmp_path):
    frames = [weathered(photo(48, 64, index), seed=index) for index in range(11)]
    write_clip(tmp_path / "in.mkv", frames)
    (outcome,) = restore_files(str(tmp_path / "in.mkv"), str(tmp_path / "out.mkv"), model="sgan")
    restorer = Restorer(model="sgan")
    for frame, rgb in zip(VideoReader(outcome.output).frames(), frames, strict=True):
        assert cv2.PSNR(frame.rgb(), restorer(rgb)) > 50


def test_an_interrupt_does_not_wait_for_a_whole_picture():
    begun, stopped = threading.Event(), []
    runner = tiler(invert, 16)

    def restore_again_and_again(rgb):
        begun.set()
        try:
            for _ in range(20_000):
                runner([rgb])
        except CancelledError:
            stopped.append(True)

    def interrupted():
        yield photo(64, 64)
        begun.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(map_ahead(restore_again_and_again, interrupted()))
    assert stopped
