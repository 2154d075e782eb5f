"""Which encoder writes a video, and with what settings."""

import struct

import av
from av.sidedata.sidedata import Type as SideData

from derain_cli.media import h264
from derain_cli.media.video_frames import holds_rgb

LOSSLESS_CONTAINERS = {"matroska", "avi"}
ENCODER_OPTIONS = {  # docs/video.md has the measurements behind each CRF
    # With AVX-512, x264 otherwise reads memory that it has not set, and no two runs give the same file.
    "libx264": {"crf": "20", "preset": "veryfast", "x264-params": "cpu-independent=1"},
    "libx264rgb": {"preset": "veryfast"},
    "libx265": {"crf": "20", "preset": "superfast", "x265-params": "log-level=error"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "5", "row-mt": "1"},
    "libsvtav1": {"crf": "28", "preset": "9"},
    "ffv1": {"level": "3"},
}
WORST_CRF = {"libx264": 51, "libx265": 51, "libvpx-vp9": 63, "libsvtav1": 63}
AAC_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350)
AAC_OBJECT_TYPES = {"Main": 1, "LC": 2, "SSR": 3, "LTP": 4}


def is_lossless(codec: av.VideoCodecContext) -> bool:
    header = codec.extradata or b""
    if codec.name == "h264":
        return h264.is_lossless(header)
    if codec.name == "hevc":
        return b" lossless " in header  # among the settings that x265 records
    return codec.codec.lossless and not codec.codec.lossy


def _takes(encoder: str, pixel_format: str) -> bool:
    return pixel_format in {known.name for known in av.Codec(encoder, "w").video_formats or []}


def lossless_encoding(container: str, first: av.VideoFrame, from_h26x: bool) -> tuple[str, str] | None:
    """Few players open lossless H.264, so only a video that was the like already becomes that."""
    deep, own = first.format.components[0].bits > 8, first.format.name.replace("yuvj", "yuv")
    if container in LOSSLESS_CONTAINERS:
        if holds_rgb(first):
            return "ffv1", "gbrp16le" if deep else "bgr0"
        chroma = {(2, 2): "420", (2, 4): "422"}.get(
            (first.format.chroma_width(4), first.format.chroma_height(4)), "444"
        )
        return "ffv1", own if _takes("ffv1", own) else f"yuv{chroma}p{'16le' if deep else ''}"
    if not from_h26x or container == "webm":
        return None
    if holds_rgb(first):
        return None if deep else ("libx264rgb", "rgb24")
    return ("libx264", own) if _takes("libx264", own) else None


def lossy_encoding(container: str, first: av.VideoFrame) -> tuple[str, str]:
    """The encoder and its pixel format, for frames like `first`."""
    deep = first.format.components[0].bits > 8
    depth = "10le" if deep else ""
    odd = first.width % 2 or first.height % 2
    # H.264 and H.265 cannot halve an odd size for chroma, and browsers will not play them unhalved.
    if container == "webm" or (odd and not deep and container in ("mp4", "matroska")):
        return "libsvtav1" if deep else "libvpx-vp9", f"yuv420p{depth}"  # PyAV's VP9 has 8 bits only
    chroma = "444" if odd else next((kept for kept in ("422", "444") if deep and kept in first.format.name), "420")
    return "libx265" if deep and container != "avi" else "libx264", f"yuv{chroma}p{depth}"


def encoder_options(codec: str, container: str, quality: int | None, lossless: bool) -> dict[str, str]:
    """Quality 1 is the encoder's worst, and 100 is CRF 1. At 0, H.264 takes a profile that few players open."""
    options = ENCODER_OPTIONS[codec] | ({"bf": "0"} if container == "avi" and codec != "ffv1" else {})
    if lossless and codec != "ffv1":
        return {"preset": options["preset"], "qp": "0"}
    if quality and codec in WORST_CRF:
        options["crf"] = str(round(1 + (WORST_CRF[codec] - 1) * (100 - quality) / 99))
    return options


def hdr10_options(codec: str, first: av.VideoFrame) -> dict[str, str]:
    """The options that repeat a frame's mastering display and light levels. Empty if the encoder has none."""
    is_x265, settings = codec == "libx265", []
    if not is_x265 and codec != "libsvtav1":
        return {}
    if display := first.side_data.get(SideData.MASTERING_DISPLAY_METADATA):
        *parts, has_primaries, has_luminance = struct.unpack_from("22i", bytes(display))
        if not (has_primaries and has_luminance):
            return {}
        values = [top / bottom for top, bottom in zip(parts[::2], parts[1::2], strict=True)]
        units = [50000] * 8 + [10000] * 2
        texts = [round(value * unit) if is_x265 else f"{value:.5f}" for value, unit in zip(values, units, strict=True)]
        volume = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(*texts)
        settings.append(f"{'master-display' if is_x265 else 'mastering-display'}={volume}")
    if light := first.side_data.get(SideData.CONTENT_LIGHT_LEVEL):
        brightest, mean = struct.unpack_from("2I", bytes(light))
        settings.append(f"{'max-cll' if is_x265 else 'content-light'}={brightest},{mean}")
    option = "x265-params" if is_x265 else "svtav1-params"
    return {option: ":".join(filter(None, [ENCODER_OPTIONS[codec].get(option), *settings]))} if settings else {}


def tag_for_apple(stream: av.VideoStream, container: str) -> None:
    if stream.codec_context.codec.canonical_name == "hevc" and container in ("mp4", "mov"):
        stream.codec_context.codec_tag = "hvc1"  # Apple's players open no other


def is_hidden(codec: str, packet: av.Packet) -> bool:
    """Whether it holds only a reference for later frames, as older encoders of VP8 and VP9 store them."""
    if codec not in ("vp8", "vp9"):
        return False
    data = bytes(packet)
    if codec == "vp8":
        return not data[0] & 0x10
    flags = data[0] << (data[0] & 0x30 == 0x30)  # profile 3 has a bit more before them
    is_superframe = data[-1] & 0xE0 == 0xC0
    return not (is_superframe or flags & 0x0A)  # it shows neither an earlier frame nor itself


def is_adts(sound: av.AudioCodecContext) -> bool:
    """Whether it is AAC with a header in each packet, as in MPEG-TS."""
    return sound.name == "aac" and not sound.extradata


def declared_padding(sound: av.AudioCodecContext) -> int:
    """The samples that its own header tells a decoder to skip at the start. Only Opus has such a field."""
    return int.from_bytes((sound.extradata or b"")[10:12], "little") if sound.codec.canonical_name == "opus" else 0


def aac_header(sound: av.AudioCodecContext) -> bytes | None:
    """The AudioSpecificConfig. MPEG-TS has it in each packet instead, too late for Matroska on a pipe."""
    profile = sound.profile or "LC"
    # High-efficiency AAC is declared by its core, which has half the rate, and in version 2 one channel.
    rate = sound.sample_rate // 2 if profile.startswith("HE-AAC") else sound.sample_rate
    channels = 1 if profile == "HE-AACv2" else min(sound.layout.nb_channels, 7)  # 7 stands for 7.1
    if rate not in AAC_RATES:
        return None
    return (AAC_OBJECT_TYPES.get(profile, 2) << 11 | AAC_RATES.index(rate) << 7 | channels << 3).to_bytes(2)
