"""Restoring many pictures at once gives what restoring them one by one does."""

import threading
from concurrent.futures import CancelledError
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import photo, weathered, write_clip
from hypothesis import given
from hypothesis import strategies as st

from derain_cli import Restorer
from derain_cli.media.images import read_rgb, write_rgb
from derain_cli.media.video_reader import VideoReader
from derain_cli.parallel import map_ahead
from derain_cli.restore.files import restore_files
from derain_cli.restore.jobs import plan_jobs
from derain_cli.restore.lanes import MOST_LANES, lane_count
from derain_cli.restore.runner import Runner

CPU = torch.device("cpu")


class Inverter(torch.nn.Module):
    halo, size_multiple = 4, 4

    def __init__(self):
        super().__init__()
        self.shapes = []

    def forward(self, pictures):
        self.shapes.append(pictures.shape)
        return 1 - pictures


@pytest.fixture
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@given(
    st.lists(st.tuples(st.integers(1, 90), st.integers(1, 90), st.sampled_from(["uint8", "uint16"])), max_size=5),
    st.integers(16, 60),
    st.integers(0, 6),
)
def test_batched_tiles_return_to_their_places(kinds, side, batch):
    rng = np.random.default_rng(0)
    pictures = [rng.integers(np.iinfo(dtype).max, size=(*size, 3), dtype=dtype) for *size, dtype in kinds * 2]
    runner = Runner(Inverter(), CPU, torch.float32, side)
    runner.batch = batch
    for picture, output in zip(pictures, runner(pictures), strict=True):
        assert np.array_equal(output, ~picture)


def test_a_batch_holds_as_many_frames_as_fit():
    runner = Runner(network := Inverter(), CPU, torch.float32, 64)
    runner.batch = 2
    runner([photo(32, 64)] * 6)
    assert [shape[0] for shape in network.shapes] == [4, 2]


def test_frames_are_of_one_size():
    restorer = Restorer(kind="snow")
    assert restorer.frames([]) == []
    with pytest.raises(ValueError, match="one size"):
        restorer.frames([photo(8, 8), photo(8, 9)])


@given(st.integers(1, 128), st.integers(0, 100))
def test_lanes_use_every_thread_and_a_lone_picture_has_them_all(threads, pictures):
    count = lane_count("cpu", threads, pictures)
    assert 1 <= count <= MOST_LANES["cpu"]
    assert threads % count == 0
    assert lane_count("cpu", threads, 1) == lane_count("mps", threads, pictures) == 1


def test_a_folder_in_lanes_matches_single_photos(tmp_path, two_threads):
    pictures = [weathered(photo(40 + index, 60, index), seed=index) for index in range(9)]
    for index, rgb in enumerate(pictures):
        write_rgb(tmp_path / "in" / f"{index}.png", rgb)
    restorer, threads_seen = Restorer(kind="snow", device="cpu"), set()
    expected = [restorer(rgb) for rgb in pictures]
    restorer.model.network.register_forward_pre_hook(lambda *_: threads_seen.add(torch.get_num_threads()))
    outcomes = list(restore_files(restorer, plan_jobs([tmp_path / "in"], str(tmp_path / "out"))))
    assert (threads_seen, torch.get_num_threads()) == ({1}, 2)
    for outcome, rgb in zip(outcomes, expected, strict=True):
        assert cv2.PSNR(read_rgb(outcome.output), rgb) > 55

    outcomes[0].output.unlink()
    threads_seen.clear()
    list(restore_files(restorer, plan_jobs([tmp_path / "in"], tmp_path / "out", skip_existing=True)))
    assert threads_seen == {2}  # one new photo among old ones has every core


@pytest.mark.parametrize("batch", [0, 1])
def test_a_video_in_lanes_and_batches_keeps_its_order(tmp_path, two_threads, batch):
    frames = [weathered(photo(48, 64, index), seed=index) for index in range(11)]
    write_clip(tmp_path / "in.mkv", frames)
    restorer = Restorer(kind="snow", device="cpu", tile=112)
    restorer.runner.batch = batch
    (outcome,) = restore_files(restorer, plan_jobs([tmp_path / "in.mkv"], str(tmp_path / "out.mkv")))
    for frame, rgb in zip(VideoReader(Path(outcome.output)).frames(), frames, strict=True):
        assert cv2.PSNR(frame.rgb(), restorer(rgb)) > 50


def test_an_interrupt_does_not_wait_for_a_whole_picture():
    begun, stopped = threading.Event(), []
    runner = Runner(Inverter(), CPU, torch.float32, 16)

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
