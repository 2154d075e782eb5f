"""The size of an AV1 picture. libavif scales a picture to whatever size its container states."""

from derain_cli.media.formats.boxes import Bits

SEQUENCE_HEADER = 1


def is_coded_at(data: bytes, width: int, height: int) -> bool:
    bits = Bits(data)
    while True:
        _, kind, extended, sized, _ = (bits.read(count) for count in (1, 4, 1, 1, 1))
        bits.read(8 * extended)
        size = _variable_length(bits) if sized else 0
        if kind == SEQUENCE_HEADER:
            break
        bits.position += 8 * size
        if not sized or bits.position >= 8 * len(data):
            return True  # it tells no size here
    bits.read(4)
    if is_plain_still := bits.read(1):
        bits.read(5)
    else:
        _skip_operating_points(bits)
    width_bits, height_bits = bits.read(4) + 1, bits.read(4) + 1
    most = bits.read(width_bits) + 1, bits.read(height_bits) + 1
    return most == (width, height) if is_plain_still else most[0] >= width and most[1] >= height


def _variable_length(bits: Bits) -> int:
    more, low = bits.read(1), bits.read(7)
    return low + (_variable_length(bits) << 7 if more else 0)


def _skip_operating_points(bits: Bits) -> None:
    delay_bits = 0
    if bits.read(1):  # timing
        bits.read(64)
        if bits.read(1):
            zeros = 0
            while not bits.read(1):
                zeros += 1
            bits.read(zeros)
        if bits.read(1):  # a model of the decoder
            delay_bits = bits.read(5) + 1
            bits.read(42)
    has_display_delay = bits.read(1)
    for _ in range(bits.read(5) + 1):
        bits.read(12)
        bits.read(bits.read(5) > 7)  # the higher levels have a tier
        if delay_bits and bits.read(1):
            bits.read(2 * delay_bits + 1)
        if has_display_delay and bits.read(1):
            bits.read(4)
