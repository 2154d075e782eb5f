"""Decoding a picture track strictly, though it may begin with frames whose references were cut away."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import av

from derain_cli.media.h264 import has_idr
from derain_cli.media.video_packets import damaged

STRICT = {"err_detect": "crccheck+explode"}


def decode(track: av.VideoStream, packets: Iterable[av.Packet], path: Path) -> Iterator[av.VideoFrame]:
    """The frames that FFmpeg shows of `track`. The packets of other tracks are passed over."""
    pictures = (packet for packet in packets if packet.stream_index == track.index)
    if (first := next(pictures, None)) is None:
        return
    decoder = track.codec_context
    decoder.thread_count = 1  # with more, FFmpeg drops the errors of the last frames
    stands_alone = first.is_keyframe and (decoder.name != "h264" or has_idr(bytes(first), decoder.extradata))
    frames = (_strictly if stands_alone else _from_midway)(decoder, chain([first], pictures))
    is_past_the_cut = stands_alone
    for index, frame in enumerate(frames):
        is_past_the_cut = is_past_the_cut or frame.key_frame
        if frame.is_corrupt and is_past_the_cut:
            raise damaged(path, f"frame {index} cannot be decoded")
        yield frame


def _strictly(decoder: av.VideoCodecContext, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    decoder.options = dict(STRICT)
    for packet in chain(packets, [None]):
        yield from decoder.decode(packet)


def _from_midway(decoder: av.VideoCodecContext, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    """A strict decoder loses frames that mention a missing one, and none can turn strict later. So a second checks."""
    checker = av.CodecContext.create(decoder.codec, "r")
    assert isinstance(checker, av.VideoCodecContext)
    checker.extradata, checker.width, checker.height = decoder.extradata, decoder.width, decoder.height
    checker.thread_count, checker.options = 1, dict(STRICT)
    keyframes = 0
    for packet in packets:
        keyframes += packet.is_keyframe
        _decoded(checker, packet, may_fail=keyframes < 2)
        yield from _decoded(decoder, packet, may_fail=keyframes < 1)
    yield from decoder.decode(None)


def _decoded(decoder: av.VideoCodecContext, packet: av.Packet, may_fail: bool) -> list[av.VideoFrame]:
    try:
        return decoder.decode(packet)
    except av.FFmpegError:
        if may_fail:
            return []
        raise
