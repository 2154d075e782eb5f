"""The header of a JPEG XL codestream (ISO/IEC 18181-1), of which imagecodecs reports only a part."""

from derain_cli.errors import WeatherfixError
from derain_cli.media.metadata import SRGB_CICP

Choices = tuple[tuple[int, int], ...]  # a field's four forms: (least value, further bits)
ENUM: Choices = ((0, 0), (1, 0), (2, 4), (18, 6))
ALPHA, SPOT_COLOUR, BLACK, COLOUR_FILTER = 0, 2, 4, 5
GREY, XYB, CUSTOM = 1, 2, 2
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
        self.bits = self._depth()
        self._read(1)
        for _ in range(self._choose((0, 0), (1, 0), (2, 4), (1, 12))):
            self.extra_channels.append(ALPHA if self._read(1) else self._extra_channel())
        self.is_xyb = bool(self._read(1))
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
