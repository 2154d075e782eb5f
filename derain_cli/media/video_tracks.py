"""The tracks beside the picture. Each is copied where its new container plays it, else converted, else named."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import OutputContainer
from av.format import Flags
from av.subtitles.stream import SubtitleStream

from derain_cli.media.sound_survey import SoundSurvey
from derain_cli.media.video_clock import end_of, has_flag, move, time_of
from derain_cli.media.video_codecs import aac_header, declared_padding, is_adts
from derain_cli.media.video_encoder import AVI_SLIP, container_kind
from derain_cli.media.video_sound import SoundEncoder

# FFmpeg's own answer will not do: it puts anything into MPEG-TS, as data that nothing plays.
_DOLBY_AND_DTS = {"ac3", "eac3", "dts"}
_MPEG = {"aac", "mp2", "mp3"}
_PCM = {"pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le"}
_BIG_ENDIAN_PCM = {"pcm_s16be", "pcm_s24be", "pcm_s32be"}
_OLD = {"pcm_u8", "pcm_alaw", "pcm_mulaw"}
PLAYS = {
    "mp4": {*_MPEG, *_DOLBY_AND_DTS, *_PCM, *_BIG_ENDIAN_PCM, "alac", "flac", "opus", "mov_text", "dvd_subtitle"},
    "mov": {*_MPEG, *_DOLBY_AND_DTS, *_PCM, *_BIG_ENDIAN_PCM, *_OLD, "alac", "amr_nb", "adpcm_ima_qt", "mov_text"},
    "matroska": {
        *(*_MPEG, *_DOLBY_AND_DTS, *_PCM, *_BIG_ENDIAN_PCM, "pcm_u8", "alac", "flac", "opus", "vorbis", "truehd"),
        *("tta", "wavpack", "subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle", "hdmv_pgs_subtitle"),
    },
    "webm": {"opus", "vorbis", "webvtt"},
    "avi": {*_MPEG, *_PCM, *_OLD, "ac3", "adpcm_ms", "adpcm_ima_wav"},
    "mpegts": {*_MPEG, *_DOLBY_AND_DTS, "aac_latm", "opus", "s302m", "dvb_subtitle"},
    "m2ts": {*_DOLBY_AND_DTS, "pcm_bluray", "hdmv_pgs_subtitle"},
}
TEXT_ENCODERS = {"mp4": "mov_text", "mov": "mov_text", "matroska": "ass", "webm": "webvtt"}
HIDES_LEAD_IN = ("mp4", "mov")  # by an edit list


class Window(NamedTuple):
    """In the source's clock: the time that becomes 0, and the ends of a part."""

    origin: Fraction
    cut_in: Fraction | None
    cut_out: Fraction | None

    def has_ended(self, time: Fraction) -> bool:
        return self.cut_out is not None and time >= self.cut_out


Note = Callable[[str], None]


class Carrier(ABC):
    """Takes one track's packets to the output."""

    stream: Any

    def __init__(self, track: Any, output: OutputContainer, note: Note) -> None:
        self.track, self.output, self.note = track, output, note
        self._last_dts: int | None = None

    @abstractmethod
    def carry(self, packet: av.Packet, window: Window) -> None: ...

    def _note_undecodable(self) -> None:
        self.note(f"a part of track {self.track.index} ({self.track.type}) cannot be decoded and is dropped")

    def _mux(self, packet: av.Packet) -> None:
        """Muxers refuse times that step back, and some those that stand still."""
        self.output.start_encoding()  # which settles the output's unit of time
        base = self.stream.time_base
        time, length = (round(seconds / base) for seconds in (time_of(packet), end_of(packet) - time_of(packet)))
        step = 0 if has_flag(self.output, Flags.ts_nonstrict) else 1
        self._last_dts = time if self._last_dts is None else max(time, self._last_dts + step)
        packet.stream, packet.time_base, packet.duration = self.stream, base, length
        packet.pts = packet.dts = self._last_dts
        self.output.mux(packet)

    def _mux_cue(self, packet: av.Packet, window: Window) -> None:
        """A subtitle that spans a cut is shortened to it."""
        start, end = time_of(packet), end_of(packet)
        earliest = window.origin if window.cut_in is None else window.cut_in
        if (start < earliest and end <= earliest) or window.has_ended(start):
            return
        start, end = max(start, earliest), end if window.cut_out is None else min(end, window.cut_out)
        packet.pts, packet.duration = (round(time / packet.time_base) for time in (start - window.origin, end - start))
        self._mux(packet)


class Copy(Carrier):
    def __init__(self, track: Any, output: OutputContainer, note: Note) -> None:
        super().__init__(track, output, note)
        self.stream = output.add_stream_from_template(track, opaque=True)

    def carry(self, packet: av.Packet, window: Window) -> None:
        self._mux_cue(packet, window)


class SoundCopy(Copy):
    def __init__(self, track: av.AudioStream, output: OutputContainer, note: Note) -> None:
        super().__init__(track, output, note)
        codec = track.codec_context
        if output.file and is_adts(codec):  # in a file, FFmpeg adds it later, and would spoil the room that this takes
            self.stream.codec_context.extradata = aac_header(codec)
        if "mp4" in track.container.format.name:
            # FFmpeg counts all that an edit list hides as padding, and Matroska would skip that much of what is left.
            self.stream.codec_context.initial_padding = declared_padding(codec)
        self._has_begun = False

    def carry(self, packet: av.Packet, window: Window) -> None:
        time = time_of(packet)
        if (window.cut_in is not None and time < window.cut_in) or window.has_ended(time):
            return
        if packet.is_discard and not self._is_lead_in(packet, window.origin):
            return
        if self._has_begun or self._decodes(packet):  # a capture may begin within a packet, which muxers refuse
            self._has_begun = True
            move(packet, -window.origin)
            self._mux(packet)

    def _is_lead_in(self, packet: av.Packet, origin: Fraction) -> bool:
        """Of what an edit list cuts away, the decoder needs the last packet before the start."""
        hidden = self.output.format.name in HIDES_LEAD_IN
        return time_of(packet) < origin and (hidden or end_of(packet) >= origin)

    def _decodes(self, packet: av.Packet) -> bool:
        try:
            self.track.decode(packet)
        except av.FFmpegError:
            self._note_undecodable()
            return False
        return True


class SoundConversion(Carrier):
    def __init__(self, track: av.AudioStream, output: OutputContainer, note: Note) -> None:
        super().__init__(track, output, note)
        self._encoder = SoundEncoder(track.codec_context, output, container_kind(output))
        self.stream, self._next_time = self._encoder.stream, Fraction(0)
        note(f"{_title(track)} is converted to {self._encoder.description}")

    def carry(self, packet: av.Packet, window: Window) -> None:
        if window.has_ended(time_of(packet)):
            return
        self._window = window
        try:
            frames = self.track.decode(packet)
        except av.FFmpegError:
            self._note_undecodable()
        else:
            self._convert(frames)

    def finish(self) -> None:
        if self.track.codec_context.is_open:
            self._convert(self.track.decode(None))
        self.output.mux(self._encoder.finish())

    def _convert(self, frames: Iterable[av.AudioFrame]) -> None:
        origin, _, cut_out = self._window
        for frame in frames:
            follows = frame.pts is None or (self._next_time and self.track.container.format.name == "avi")  # no gaps
            time = self._next_time if follows else frame.pts * self.track.time_base
            self._next_time = time + Fraction(frame.samples, frame.sample_rate)
            for packet in self._encoder.encode(frame, time - origin, None if cut_out is None else cut_out - origin):
                self.output.mux(packet)


class TextConversion(Carrier):
    def __init__(self, track: SubtitleStream, output: OutputContainer, note: Note) -> None:
        super().__init__(track, output, note)
        track.codec_context.open(strict=False)  # which makes its styles known
        self.stream = output.add_stream(TEXT_ENCODERS[output.format.name], time_base=Fraction(1, 1000))
        self.stream.codec_context.subtitle_header = track.codec_context.subtitle_header
        if self.stream.name == "ass":
            self.stream.codec_context.extradata = track.codec_context.subtitle_header
        note(f"{_title(track)} is converted to {self.stream.name}")

    def carry(self, packet: av.Packet, window: Window) -> None:
        try:
            cue = self.track.codec_context.decode2(packet)
        except av.FFmpegError:
            return self._note_undecodable()
        if cue:
            converted = self.stream.codec_context.encode_subtitle(cue)
            converted.time_base, converted.pts, converted.duration = packet.time_base, packet.pts, packet.duration
            self._mux_cue(converted, window)


def _title(track: Any) -> str:
    codec = f", {track.codec_context.codec.canonical_name}" if track.codec_context else ""
    return f"track {track.index} ({track.type}{codec})"


def _can_be_copied(track: av.AudioStream, container: str, survey: SoundSurvey | None, origin: Fraction) -> bool:
    """Of sound whose codec the container plays."""
    if survey and not survey.fits_its_header:
        return False
    if container != "avi":
        return True
    is_late = (track.start_time or 0) * track.time_base - origin > AVI_SLIP
    return not (is_late or (survey and survey.has_gaps) or is_adts(track.codec_context))


def carrier_for(
    track: Any, output: OutputContainer, note: Note, survey: SoundSurvey | None, origin: Fraction
) -> Carrier | None:
    container, codec = container_kind(output), track.codec_context
    plays = codec and codec.codec.canonical_name in PLAYS[container]
    if track.type == "audio":
        if not (codec and codec.sample_rate and codec.layout.nb_channels):
            note(f"{_title(track)} cannot be decoded and is dropped")
            return None
        copies = plays and _can_be_copied(track, container, survey, origin)
        return (SoundCopy if copies else SoundConversion)(track, output, note)
    if (track.type == "subtitle" and plays) or (track.type, container) == ("attachment", "matroska"):
        return Copy(track, output, note)
    if track.type == "subtitle" and codec and codec.codec.text_sub and container in TEXT_ENCODERS:
        return TextConversion(track, output, note)
    note(f"{_title(track)} is dropped")
    return None
