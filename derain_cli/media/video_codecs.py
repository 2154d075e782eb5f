"""Which encoder writes a video, and with what settings."""

import av

from derain_cli.media.video_frames import holds_rgb

LOSSLESS_CODECS = {"ffv1", "huffyuv", "ffvhuff", "utvideo", "rawvideo", "png"}
LOSSLESS_CONTAINERS = {"matroska", "avi"}
ENCODER_OPTIONS = {  # docs/video.md has the measurements behind each CRF
    "libx264": {"crf": "20", "preset": "veryfast"},
    "libx265": {"crf": "20", "preset": "superfast", "x265-params": "log-level=error"},
    "libvpx-vp9": {"crf": "24", "b": "0", "cpu-used": "5", "row-mt": "1"},
    "libsvtav1": {"crf": "28", "preset": "9"},
    "ffv1": {"level": "3"},
}
WORST_CRF = {"libx264": 51, "libx265": 51, "libvpx-vp9": 63, "libsvtav1": 63}
AAC_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350)
AAC_OBJECT_TYPES = {"Main": 1, "LC": 2, "SSR": 3, "LTP": 4}


def choose_encoding(container: str, first: av.VideoFrame, lossless: bool) -> tuple[str, str]:
    """The encoder and its pixel format, for frames like `first`."""
    deep = first.format.components[0].bits > 8
    if lossless and container in LOSSLESS_CONTAINERS:
        if holds_rgb(first):
            return "ffv1", "gbrp16le" if deep else "bgr0"
        if first.format.name in {known.name for known in av.Codec("ffv1", "w").video_formats or []}:
            return "ffv1", first.format.name
        return "ffv1", "yuv444p16le" if deep else "yuv444p"
    depth = "10le" if deep else ""
    odd = first.width % 2 or first.height % 2
    # H.264 and H.265 cannot halve an odd size for chroma, and browsers will not play them unhalved.
    if container == "webm" or (odd and not deep and container in ("mp4", "matroska")):
        return "libsvtav1" if deep else "libvpx-vp9", f"yuv420p{depth}"  # PyAV's VP9 has 8 bits only
    chroma = "444" if odd else next((kept for kept in ("422", "444") if deep and kept in first.format.name), "420")
    return "libx265" if deep and container != "avi" else "libx264", f"yuv{chroma}p{depth}"


def encoder_options(codec: str, container: str, quality: int | None) -> dict[str, str]:
    """Quality 1 is the encoder's worst, and 100 is CRF 1. At 0, H.264 takes a profile that few players open."""
    options = ENCODER_OPTIONS[codec] | ({"bf": "0"} if container == "avi" and codec != "ffv1" else {})
    if quality and codec in WORST_CRF:
        options["crf"] = str(round(1 + (WORST_CRF[codec] - 1) * (100 - quality) / 99))
    return options


def aac_header(sound: av.AudioCodecContext) -> bytes | None:
    """The AudioSpecificConfig. MPEG-TS has it in each packet instead, too late for Matroska on a pipe."""
    profile = sound.profile or "LC"
    # High-efficiency AAC is declared by its core, which has half the rate, and in version 2 one channel.
    rate = sound.sample_rate // 2 if profile.startswith("HE-AAC") else sound.sample_rate
    channels = 1 if profile == "HE-AACv2" else min(sound.layout.nb_channels, 7)  # 7 stands for 7.1
    if rate not in AAC_RATES:
        return None
    return (AAC_OBJECT_TYPES.get(profile, 2) << 11 | AAC_RATES.index(rate) << 7 | channels << 3).to_bytes(2)
