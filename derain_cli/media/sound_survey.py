"""What only a reading of a whole sound track shows, and a copy of it must know beforehand."""

from contextlib import suppress

import av

from derain_cli.media.video_clock import end_of, time_of
from derain_cli.media.video_codecs import is_adts

LONGEST_SLIP = 0.02  # seconds between two packets that are no gap yet
ADTS_SETTINGS = 0xFDC0  # the bits of a packet's third and fourth byte that give its profile, rate and channels


class SoundSurvey:
    def __init__(self, track: av.AudioStream) -> None:
        self._decoder = codec = track.codec_context
        self._is_unknown = bool(codec and not (codec.sample_rate and codec.layout.nb_channels))
        self._is_adts = bool(codec and is_adts(codec))
        self._settings: set[int] = set()
        self._last: av.Packet | None = None
        self._late_frame: av.AudioFrame | None = None  # of a track that begins too late for FFmpeg's first look
        self.has_gaps = False

    def add(self, packet: av.Packet) -> None:
        if self._is_adts and (header := bytes(packet)[:4])[:2] in (b"\xff\xf1", b"\xff\xf9"):
            self._settings.add(int.from_bytes(header[2:]) & ADTS_SETTINGS)
        if self._is_unknown and not self._late_frame:
            with suppress(av.FFmpegError):
                self._late_frame = next(iter(self._decoder.decode(packet)), None)
        if self._last is not None and self._last.duration and not self.has_gaps:
            self.has_gaps = time_of(packet) - end_of(self._last) > LONGEST_SLIP
        self._last = packet

    @property
    def fits_its_header(self) -> bool:
        """Whether the rate and channels that FFmpeg finds on opening hold for all of it."""
        return len(self._settings) < 2 and not self._late_frame

    def complete(self, track: av.AudioStream) -> None:
        """Tell the same track, newly opened, what FFmpeg could not find."""
        if frame := self._late_frame:
            codec = track.codec_context
            codec.sample_rate, codec.layout, codec.format = frame.sample_rate, frame.layout, frame.format
