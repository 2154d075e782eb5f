"""The header of a JPEG XL codestream (ISO/IEC 18181-1), which imagecodecs neither reports nor lets one set."""

from derain_cli.errors import WeatherfixError
from derain_cli.media.metadata import SRGB_CICP

Choices = tuple[tuple[int, int], ...]  # a field's four forms: (least value, further bits)
ENUM: Choices = ((0, 0), (1, 0), (2, 4), (18, 6))
ALPHA, SPOT_COLOUR, BLACK, COLOUR_FILTER = 0, 2, 4, 5
GREY, XYB, CUSTOM, D65, RELATIVE_INTENT = 1, 2, 2, 1, 1
RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
# H.273's codes as JPEG XL has them: primaries as (white point, primaries), and transfer functions.
PRIMARIES = {1: (1, 1), 9: (1, 9), 11: (11, 11), 12: (1, 11), 2: (1, 1)}
TRANSFERS = {1: 1, 8: 8, 13: 13, 16: 16, 17: 17, 18: 18, 2: 13, 6: 1, 14: 1, 15: 1}
LONGEST_HEADER = 1 << 16


class Header:
    """Fields are packed with the lowest bit first."""

    orientation, bits, premultiplied, is_xyb, is_grey, has_icc = 1, 8, False, True, False, False
    cicp: tuple[int, int] | None = SRGB_CICP  # None where only a profile can describe the colours

    def __init__(self, codestream: bytes) -> None:
        self.codestream, self.position = codestream, 16
        self._number = int.from_bytes(codestream[:LONGEST_HEADER], "little")
        self.extra_channels: list[int] = []
        self.width, self.height = self._size()
        if self._read(1):  # all is default
            return
        if self._read(1):
            self._rare_fields()
        self._depth_at, self.bits = self.position, self._depth()
        self._read(1)
        for _ in range(self._choose((0, 0), (1, 0), (2, 4), (1, 12))):
            self.extra_channels.append(ALPHA if self._read(1) else self._extra_channel())
        self.is_xyb, self._colour_at = bool(self._read(1)), self.position
        if not self._read(1):
            self._colours()

    def _read(self, count: int) -> int:
        self.position += count
        if self.position > 8 * min(len(self.codestream), LONGEST_HEADER):
            raise EOFError("its header is cut off")
        return self._number >> self.position - count & (1 << count) - 1

    def _choose(self, *choices: tuple[int, int]) -> int:
        least, count = choices[self._read(2)]
        return least + self._read(count)

    def _size(self) -> tuple[int, int]:
        def side() -> int:
            return 8 * (self._read(5) + 1) if small else self._choose((1, 9), (1, 13), (1, 18), (1, 30))

        small = self._read(1)
        height, ratio = side(), RATIOS.get(self._read(3))
        return height * ratio[0] // ratio[1] if ratio else side(), height

    def _rare_fields(self) -> None:
        self.orientation = self._read(3) + 1
        if self._read(1):
            self._size()
        if self._read(1):  # a preview's size
            side = ((16, 0), (32, 0), (1, 5), (33, 9)) if self._read(1) else ((1, 6), (65, 8), (321, 10), (1345, 12))
            self._choose(*side)
            if not self._read(3):
                self._choose(*side)
        if self._read(1):
            raise WeatherfixError("is an animation or multi-page file; export its frames one by one")

    def _depth(self) -> int:
        if not self._read(1):
            return self._choose((8, 0), (10, 0), (12, 0), (1, 6))
        bits = self._choose((32, 0), (16, 0), (24, 0), (1, 6))
        self._read(4)
        return bits

    def _extra_channel(self) -> int:
        kind = self._choose(*ENUM)
        self._depth()
        self._choose((0, 0), (3, 0), (4, 0), (1, 3))
        self._read(8 * self._choose((0, 0), (0, 4), (16, 5), (48, 10)))  # its name
        if kind == ALPHA:
            self.premultiplied = bool(self._read(1))
        elif kind == SPOT_COLOUR:
            self._read(64)
        elif kind == COLOUR_FILTER:
            self._choose((1, 0), (0, 2), (3, 4), (19, 8))
        return kind

    def _colours(self) -> None:
        self.has_icc, space, self.cicp = bool(self._read(1)), self._choose(*ENUM), None
        self.is_grey = space == GREY
        if self.has_icc or space == XYB:
            return
        points = self._named_points(1), 1 if self.is_grey else self._named_points(3)
        transfer = -self._read(24) if self._read(1) else self._choose(*ENUM)  # a plain gamma has no code
        self._choose(*ENUM)
        primaries = next((code for code, known in PRIMARIES.items() if known == points), None)
        self.cicp = (primaries, transfer) if primaries and transfer > 0 else None

    def _named_points(self, count: int) -> int:
        name = self._choose(*ENUM)
        for _ in range(2 * count if name == CUSTOM else 0):
            self._choose((0, 19), (0, 19), (0, 20), (0, 21))
        return name

    def as_12_bit(self) -> bytes:
        """The codestream of an 8-bit XYB picture, whose depth only tells the decoder how finely to round."""
        data, bit = bytearray(self.codestream), self._depth_at + 2
        data[bit // 8] |= 1 << bit % 8
        return bytes(data)

    def recoloured(self, cicp: tuple[int, int], icc: bytes) -> bytes:
        """A codestream fresh from imagecodecs, with other colours stated."""
        fields = [(self._number & (1 << self._colour_at) - 1, self._colour_at), (0, 1), (bool(icc), 1)]
        fields += _enum(GREY if self.is_grey else 0)
        if not icc:
            white, primaries = PRIMARIES[cicp[0]]
            fields += _enum(D65) if self.is_grey else _enum(white) + _enum(primaries)
            fields += [(0, 1), *_enum(TRANSFERS[cicp[1]]), *_enum(RELATIVE_INTENT)]
        if self._number >> self.position & 0b111 != 0b100:
            raise ValueError("the JPEG XL encoder wrote an unexpected header")
        fields += [(0b100, 3), *(_profile_fields(icc) if icc else [])]  # no extensions, and the default transform
        digits = "".join(f"{value:0{count}b}" for value, count in reversed(fields))
        return int(digits, 2).to_bytes((len(digits) + 7) // 8, "little") + self.codestream[(self.position + 10) // 8 :]


def _enum(value: int) -> list[tuple[int, int]]:
    form = max(index for index, (least, _) in enumerate(ENUM) if least <= value)
    return [(value - ENUM[form][0] << 2 | form, ENUM[form][1] + 2)]


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value >> 7)


def _profile_fields(icc: bytes) -> list[tuple[int, int]]:
    """A profile in the plainest form that the standard allows: its head less a fixed guess, and 8 bits a byte."""
    guess = bytearray(128)
    guess[:4], guess[8], guess[12:24], guess[36:40] = len(icc).to_bytes(4), 4, b"mntrRGB XYZ ", b"acsp"
    guess[68:84] = bytes.fromhex("0000f6d6000100000000d32d") + icc[4:8]
    for start, rest in ((b"A", b"PPL"), (b"M", b"SFT"), (b"SG", b"I "), (b"SU", b"NW")):
        if icc.startswith(start, 40):
            guess[40 + len(start) : 44] = rest
    commands = b"\0\1" + _varint(len(icc) - 128) if len(icc) > 128 else b""  # no table of tags; copy the rest
    head = bytes((byte - guessed) % 256 for byte, guessed in zip(icc, guess, strict=False))
    stream = _varint(len(icc)) + _varint(len(commands)) + commands + head + icc[128:]
    fields, rest_of_size = [(3, 2), (len(stream) % 4096, 12)], len(stream) >> 12
    while rest_of_size:
        fields += [(1, 1), (rest_of_size % 256, 8)]
        rest_of_size >>= 8
    fields += [(0, 1), (0, 1), (1, 3), (1, 1), (8, 12)]  # the size ends; no LZ77; one context; a prefix code of bytes
    fields += [(1, 1), (7, 4), (127, 7), (0, 2), (0, 20), (0b0111, 4), (0, 14)]  # 256 symbols, all of length 8
    return fields + [(int(f"{byte:08b}"[::-1], 2), 8) for byte in stream]
