"""Facts about an H.264 stream that FFmpeg reads but does not tell."""

import re

IDR_SLICE = 5
MP4_HEADER = b"\1"  # with it, each unit is led by its length and not by a start code
LOSSLESS_PROFILE_SPS = re.compile(rb"[\x27\x47\x67][\xf4\x2c]..(.{1,6})", re.DOTALL)  # and what follows the level
# The Exp-Golomb codes of its id, of the chroma format (4:4:4 has a flag more) and of two depths; then the bypass flag.
_CODE = "(?:1|01.|001..|0001...|00001....|000001.....)"
TRANSFORM_BYPASS = re.compile(f"{_CODE}(?:1|01.|00100.){_CODE}{_CODE}1")


def has_idr(packet: bytes, header: bytes | None) -> bool:
    """Whether no later frame can mention an earlier one. Other keyframes begin an open group."""
    if header and header.startswith(MP4_HEADER) and len(header) > 4:
        width, position, kinds = (header[4] & 3) + 1, 0, []
        while position + width < len(packet):
            kinds.append(packet[position + width])
            position += width + int.from_bytes(packet[position : position + width])
    else:
        kinds = [unit[0] for unit in packet.split(b"\0\0\1")[1:] if unit]
    return any(kind & 0x1F == IDR_SLICE for kind in kinds)


def is_lossless(header: bytes) -> bool:
    sps = LOSSLESS_PROFILE_SPS.search(header)
    return bool(sps and TRANSFORM_BYPASS.match("".join(f"{byte:08b}" for byte in sps[1])))
