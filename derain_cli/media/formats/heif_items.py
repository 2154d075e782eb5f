"""What a HEIC or AVIF file holds, item by item, since their libraries tell of only a part."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from derain_cli.media.formats import dropped
from derain_cli.media.formats.boxes import Bits, Box, read_boxes, sort_boxes
from derain_cli.media.picture import Picture

PICTURES = {b"hvc1", b"av01", b"avc1", b"vvc1", b"jpeg", b"j2k1", b"unci", b"grid", b"iden", b"iovl"}
# Properties that tell how the picture is stored, or that the decoders apply.
APPLIED = {
    *(b"hvcC", b"av1C", b"avcC", b"vvcC", b"jpgC", b"ispe", b"pixi", b"colr", b"irot", b"imir", b"clap", b"auxC"),
    *(b"a1op", b"a1lx", b"lsel", b"rloc", b"free"),
}
MASTERING = {b"clli", b"mdcv", b"cclv", b"amve", b"reve", b"ndwt"}
HDR_TRANSFERS = (16, 18)
ALPHA, DEPTH = (b"auxiliary:alpha", b"auxid:1"), (b"auxiliary:depth", b"auxid:2")


@dataclass
class Item:
    kind: bytes = b""
    description: bytes = b""  # its name and content type
    properties: list[Box] = field(default_factory=list)
    is_linked: bool = False  # to another, as its tile, thumbnail or alpha
    start: bytes = b""  # the first bytes of its data


class Contents:
    def __init__(self, data: bytes) -> None:
        self.boxes, self.trailer = read_boxes(data)
        meta = dict(read_boxes(dict(reversed(self.boxes)).get(b"meta", b"")[4:])[0])
        self.items: dict[int, Item] = defaultdict(Item)
        self.primary = self.items[int.from_bytes(meta.get(b"pitm", b"")[4:])]
        if meta:  # a sequence of one frame may have no items
            self._read_kinds(meta[b"iinf"])
            self._read_properties(read_boxes(meta[b"iprp"])[0])
            self._read_starts(Bits(meta[b"iloc"]), data, meta.get(b"idat", b""))
            self._read_links(meta.get(b"iref", b"\0"))

    def _read_links(self, listing: bytes) -> None:
        id_bits = 32 if listing[0] else 16
        for name, link in read_boxes(listing[4:])[0]:
            bits = Bits(link)
            source = bits.read(id_bits)
            targets = [bits.read(id_bits) for _ in range(bits.read(16))]
            for number in targets if name == b"dimg" else [source]:
                self.items[number].is_linked = True

    def _read_kinds(self, listing: bytes) -> None:
        for _, entry in read_boxes(listing[8 if listing[0] else 6 :])[0]:
            end = 8 if entry[0] > 2 else 6
            item = self.items[int.from_bytes(entry[4:end])]
            item.kind, item.description = entry[end + 2 : end + 6], entry[end + 6 :]

    def _read_properties(self, boxes: list[Box]) -> None:
        properties = read_boxes(dict(boxes)[b"ipco"])[0]
        for bits in (Bits(content) for name, content in boxes if name == b"ipma"):
            version, flags = bits.read(8), bits.read(24)
            for _ in range(bits.read(32)):
                item = self.items[bits.read(32 if version else 16)]
                for _ in range(bits.read(8)):
                    bits.read(1)
                    index = bits.read(15 if flags & 1 else 7)
                    item.properties += properties[index - 1 : index] if index else []

    def _read_starts(self, bits: Bits, data: bytes, inline: bytes) -> None:
        version = bits.read(32) >> 24
        offset_bits, length_bits, base_bits, index_bits = (8 * bits.read(4) for _ in range(4))
        for _ in range(bits.read(32 if version > 1 else 16)):
            item = self.items[bits.read(32 if version > 1 else 16)]
            source = inline if version and bits.read(16) else data
            bits.read(16)
            base = bits.read(base_bits)
            for _ in range(bits.read(16)):
                bits.read(index_bits if version else 0)
                start, length = base + bits.read(offset_bits), bits.read(length_bits)
                item.start = item.start or source[start : start + min(length or 4096, 4096)]

    def account_for(self, picture: Picture) -> Picture:
        """The picture, with all else in the file kept or named."""
        kept, names, notes = sort_boxes([box for box in self.boxes[1:] if box[0] not in (b"meta", b"mdat")])
        notes += dropped.trailer_notes(self.trailer)
        notes += [note for item in self.items.values() if (note := _item_note(item))]
        apart = (item for item in self.items.values() if item is not self.primary and not item.is_linked)
        notes += [dropped.EXTRA_PICTURES for item in apart if item.kind in PICTURES]
        is_hdr = picture.cicp is not None and picture.cicp[1] in HDR_TRANSFERS
        for name, content in self.primary.properties:
            if name in MASTERING:
                notes += [dropped.note("HDR mastering data")] * is_hdr
            elif name == b"pasp":
                notes += [dropped.note("pixel aspect ratio")] * (content[:4] != content[4:])
            elif name not in APPLIED:
                notes.append(dropped.note(f"{dropped.label(name)} property"))
        return replace(picture, encoding={"boxes": kept}, format_bound=names, notes=(*picture.notes, *notes))


def _item_note(item: Item) -> str | None:
    role = dict(item.properties).get(b"auxC", b"")[4:].partition(b"\0")[0]
    if item.kind == b"tmap" or dropped.has_gain_map(role):
        return dropped.GAIN_MAP
    if role.endswith(DEPTH):
        return dropped.DEPTH_MAP
    if role and not role.endswith(ALPHA):
        return "its mattes or other auxiliary pictures are dropped"
    if item.kind in (*PICTURES, b"Exif", b"") or b"application/rdf+xml" in item.description:
        return None
    if b"video/" in item.description:
        return dropped.CLIP
    content_type = item.description.partition(b"\0")[2].partition(b"\0")[0]
    return dropped.note(f"{dropped.label(content_type or item.kind)} item")
