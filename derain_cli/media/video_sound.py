"""A sound track that its new container would not play, converted: without loss where the container allows."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from derain_cli.media.sound_survey import LONGEST_SLIP

FLAC, PCM = ("flac", "flac"), ("pcm_s16le", "pcm_s24le")  # for sound of up to 16 bits, and for deeper sound
ENCODERS = {  # tried in turn
    "mp4": [FLAC, PCM],
    "matroska": [FLAC, PCM],
    "mov": [PCM],
    "avi": [PCM],
    "m2ts": [("pcm_bluray", "pcm_bluray")],
    "mpegts": [("aac", "aac")],
    "webm": [("libopus", "libopus")],
}
LOSSY_BITS_A_CHANNEL = 128_000  # a second
USUAL_RATE = 48000
USUAL_LAYOUTS = {
    **{1: ["mono"], 2: ["stereo"], 3: ["3.0"], 4: ["quad", "4.0"]},
    **{5: ["5.0", "5.0(side)"], 6: ["5.1", "5.1(side)"], 7: ["6.1", "7.0"], 8: ["7.1"]},
}


def _configure(encoder: av.AudioCodecContext, rate: int, layout: str, deep: bool) -> None:
    formats = [known.name for known in encoder.codec.audio_formats or []]
    wanted = "s32" if deep else "s16"
    encoder.format = wanted if wanted in formats else formats[-1]
    encoder.sample_rate = rate if rate in (encoder.codec.audio_rates or [rate]) else USUAL_RATE
    encoder.layout, encoder.time_base = layout, Fraction(1, encoder.sample_rate)
    if not encoder.codec.lossless:
        encoder.bit_rate = min(LOSSY_BITS_A_CHANNEL, 4 * encoder.sample_rate) * encoder.layout.nb_channels


def _choose(sound: av.AudioCodecContext, container: str, deep: bool) -> tuple[str, str]:
    """An encoder and its layout, with all the channels if any encoder takes them."""
    own, usual = sound.layout.name, USUAL_LAYOUTS.get(sound.layout.nb_channels, [])
    layouts = [*usual, own] if own.endswith("channels") else [own, *usual]  # the former are not assigned to speakers
    for names in ENCODERS[container]:
        for layout in layouts:
            trial = av.CodecContext.create(names[deep], "w")
            assert isinstance(trial, av.AudioCodecContext)
            with suppress(av.FFmpegError):
                _configure(trial, sound.sample_rate, layout, deep)
                trial.open()
                return names[deep], layout
    return ENCODERS[container][0][deep], "stereo"


class SoundEncoder:
    def __init__(self, sound: av.AudioCodecContext, output: OutputContainer, container: str) -> None:
        deep = not sound.format or sound.format.bits > 16
        name, layout = _choose(sound, container, deep)
        stream = output.add_stream(name)
        assert isinstance(stream, av.AudioStream)
        context = stream.codec_context
        _configure(context, sound.sample_rate, layout, deep)
        self.stream, self._rate, self._layout = stream, context.sample_rate, context.layout
        self._format, self._dtype = ("s32", "int32") if deep else ("s16", "int16")
        self._resampler: av.AudioResampler | None = None
        self._form: object = None  # of the frames that the resampler takes
        self._position = 0 if container == "avi" else None  # of the next sample; in AVI, sound cannot begin late
        self.description = context.codec.canonical_name
        if self._rate != sound.sample_rate:
            self.description += f" at {self._rate} Hz"
        if self._layout.nb_channels < sound.layout.nb_channels:
            self.description += ", mixed down to stereo"

    def encode(self, frame: av.AudioFrame, time: Fraction, end: Fraction | None) -> Iterator[av.Packet]:
        """What lies between 0 and `end` of a frame that begins at `time`."""
        samples, start = self._resampled(frame), round(time * self._rate)
        if end is not None:
            samples = samples[: max(0, round(end * self._rate) - start)]
        samples, start = samples[max(0, -start) :], max(0, start)
        if not len(samples):
            return
        if self._position is None:
            self._position = start
        if start - self._position > LONGEST_SLIP * self._rate:
            while gap := min(start - self._position, self._rate):
                yield from self._encoded(self._silence(gap))
        yield from self._encoded(samples)

    def finish(self) -> list[av.Packet]:
        return self.stream.encode(None)

    def _resampled(self, frame: av.AudioFrame) -> np.ndarray:
        form = frame.format.name, frame.layout.name, frame.sample_rate
        if self._resampler is None or form != self._form:  # as where a broadcast goes from stereo to 5.1
            self._resampler, self._form = av.AudioResampler(self._format, self._layout, self._rate), form
        parts = [part.to_ndarray().reshape(-1, self._layout.nb_channels) for part in self._resampler.resample(frame)]
        return np.concatenate([self._silence(0), *parts])

    def _silence(self, length: int) -> np.ndarray:
        return np.zeros((length, self._layout.nb_channels), self._dtype)

    def _encoded(self, samples: np.ndarray) -> list[av.Packet]:
        assert self._position is not None
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), self._format, self._layout.name)
        frame.sample_rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._position
        self._position += len(samples)
        return self.stream.encode(frame)
