"""Moving a video to another container with its own picture data."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import zip_longest

import av
from av.sidedata.sidedata import Type as SideData

from derain_cli.errors import WeatherfixError
from derain_cli.media.files import video_container
from derain_cli.media.guard import Output
from derain_cli.media.video_clock import move, time_of
from derain_cli.media.video_codecs import tag_for_apple
from derain_cli.media.video_encoder import open_output
from derain_cli.media.video_frames import Frame
from derain_cli.media.video_losses import DYNAMIC_HDR
from derain_cli.media.video_packets import read_packets
from derain_cli.media.video_reader import VideoReader
from derain_cli.media.video_writer import Writer

_USUAL = {"h264", "hevc"}
PLAYS_PICTURES = {
    "mp4": {*_USUAL, "av1", "vp9"},
    "mov": {*_USUAL, "mpeg4", "mjpeg", "prores"},
    "matroska": {*_USUAL, "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "mpeg4", "mjpeg", "prores", "ffv1"},
    "webm": {"av1", "vp8", "vp9"},
    "mpegts": {*_USUAL, "mpeg2video"},
    "avi": set(),  # it gives frames no times
}
WITHOUT_DOLBY_VISION = ("mov", "mpegts")  # FFmpeg does not declare it there, so players pass over what frames hold
ROUNDING = 0.002  # seconds; Matroska counts in thousandths


class _Remuxer(Writer):
    def _add_picture(self, track: av.VideoStream) -> av.VideoStream:
        self.stream = self.output.add_stream_from_template(track, opaque=True)
        self.stream.codec_context.framerate = self.reader.rate or Fraction(0)
        if self.reader.pixel_aspect:
            self.stream.codec_context.sample_aspect_ratio = self.reader.pixel_aspect
        tag_for_apple(self.stream, self.output.format.name)
        return self.stream

    def write(self, packet: av.Packet) -> None:
        time = time_of(packet)
        move(packet, -self.origin)
        packet.stream = self.stream
        self.output.mux(packet)
        self._carry_others(until=time)


def remux(video: VideoReader, draft: Output) -> list[str] | None:
    """Notes on what `draft` lacks. None, and a useless draft, unless it shows the same frames at the same times.

    Too much can go wrong to foresee: an edit list, a rotation, frames that have no times, a header that changes midway.
    """
    container = video_container(draft.path)
    with suppress(WeatherfixError), video.tracks() as tracks:
        if tracks.picture.codec_context.codec.canonical_name not in PLAYS_PICTURES[container]:
            return None
        with open_output(draft) as output:
            writer = _Remuxer(video, tracks, output)
            for packet in _with_decoding_times(video):
                writer.write(packet)
            writer.finish()
        if _plays_alike(video, copy := VideoReader(draft.location)):
            kept = set(copy.picture_notes())
            if container in WITHOUT_DOLBY_VISION and video.first_frame.side_data.get(SideData.DOVI_RPU_BUFFER):
                kept.discard(DYNAMIC_HDR)
            return video.picture_notes(kept)
    return None


def _pictures(video: VideoReader) -> Iterator[av.Packet]:
    with video.open() as (container, picture):
        yield from (packet for packet in read_packets(container, picture, video.path) if packet.stream == picture)


def _with_decoding_times(video: VideoReader) -> Iterator[av.Packet]:
    """Matroska stores none, and an iPhone's may come after the times of showing, which muxers refuse."""
    shown = [round(time_of(packet) / packet.time_base) for packet in _pictures(video)]
    turns = sorted(shown)
    delay = max(turn - stamp for turn, stamp in zip(turns, shown, strict=True))
    for packet, stamp, turn in zip(_pictures(video), shown, turns, strict=True):
        packet.pts, packet.dts = stamp, turn - delay
        yield packet


def _plays_alike(video: VideoReader, copy: VideoReader) -> bool:
    if not math.isclose(video.pixel_aspect or 1, copy.pixel_aspect or 1, rel_tol=1e-3):
        return False
    lead = None
    for frame, copied in zip_longest(video.frames(), copy.frames()):
        if frame is None or copied is None or _look(frame) != _look(copied):
            return False
        delay = copied.pts * copy.time_base - frame.pts * video.time_base
        lead = delay if lead is None else lead
        if abs(delay - lead) > ROUNDING:
            return False
    return True


def _look(frame: Frame) -> tuple[object, ...]:
    return frame.orientation, frame.rgb().tobytes(), frame.decoded.color_primaries, frame.decoded.color_trc
