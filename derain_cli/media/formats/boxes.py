"""The boxes that HEIC, AVIF and JPEG XL files are made of, and the bit fields within them."""

import re

from derain_cli.media.formats import dropped

Box = tuple[bytes, bytes]  # its name and content
PADDING = {b"free", b"skip"}
BOX_NAME = re.compile(rb"[ -~]{4}")


class Bits:
    """Reads fields with the highest bit first."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def read(self, count: int) -> int:
        start, self.position = self.position // 8, self.position + count
        if self.position > 8 * len(self.data):
            raise EOFError("a header is cut off")
        return int.from_bytes(self.data[start : (self.position + 7) // 8]) >> -self.position % 8 & (1 << count) - 1


def read_boxes(data: bytes) -> tuple[list[Box], bytes]:
    """The boxes, and whatever follows that is not one."""
    boxes, position = [], 0
    while BOX_NAME.fullmatch(name := data[position + 4 : position + 8]):
        size, head = int.from_bytes(data[position : position + 4]) or len(data) - position, 8
        if size == 1:
            size, head = int.from_bytes(data[position + 8 : position + 16]), 16
        if not head <= size <= len(data) - position:
            break
        boxes.append((name, data[position + head : position + size]))
        position += size
    return boxes, data[position:]


def box(name: bytes, content: bytes) -> bytes:
    return (len(content) + 8).to_bytes(4) + name + content


def sort_boxes(boxes: list[Box]) -> tuple[bytes, tuple[str, ...], list[str]]:
    """For boxes that the format has no use for: those to keep, their names, and notes on the others."""
    kept, names, notes = [], [], []
    for name, content in boxes:
        if name in (b"mpvd", b"moov", b"ftyp") or dropped.has_clip(content):
            notes.append(dropped.CLIP)
        elif name in (b"jumb", b"uuid") and (b"c2pa" in content):
            notes.append(dropped.CREDENTIALS)
        elif name == b"jhgm":
            notes.append(dropped.GAIN_MAP)
        elif name not in PADDING:
            kept.append(box(name, content))
            names.append(f"the {dropped.label(name)} box")
    return b"".join(kept), tuple(names), notes
