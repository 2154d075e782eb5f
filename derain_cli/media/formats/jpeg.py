"""A JPEG's segments, and what phones put after its end. Each is kept, or named, unless it only shows the old pixels."""

import struct
from dataclasses import replace
from typing import Any

from PIL import JpegImagePlugin

from derain_cli.media.formats import dropped, ifd, photoshop, xmp
from derain_cli.media.formats.jpeg_scans import METADATA, Layout, decode_whole, read_layout
from derain_cli.media.metadata import EXIF_PREFIX
from derain_cli.media.picture import Picture

APP0, APP1, APP2, APP11, APP13, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xFE
SEGMENT_ROOM = 65533
XMP, EXTENDED_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
PHOTOSHOP, MULTI_PICTURE, FLASHPIX = b"Photoshop 3.0\0", b"MPF\0", b"FPXR\0"
XMP_ROOM = SEGMENT_ROOM - len(XMP)
# Segments that are written afresh, or that only go with thumbnails and further pictures.
RENEWED = {
    APP0: (b"JFIF", b"JFXX", b"AVI1"),
    APP1: (EXIF_PREFIX, XMP, EXTENDED_XMP),
    APP2: (b"ICC_PROFILE\0", MULTI_PICTURE, b"urn:iso:std:iso:ts:21496"),
    APP13: (PHOTOSHOP,),
    APP14: (b"Adobe",),
}
PICTURE_LIST, PREVIEW_CLASS = 0xB002, 1
DEFAULT_QUALITY = 95


def decode_jpeg(image: Any, data: bytes) -> Picture:
    layout = read_layout(data)
    kept, names, notes = [], [], []
    has_preview = any(map(dropped.has_picture, _bodies(layout, APP2, FLASHPIX)))
    for kind, body, _ in layout.segments:
        if has_preview and body.startswith(FLASHPIX):
            continue
        if kind == APP11 and body.startswith(b"JP"):  # boxes that hold for the old pixels alone
            notes += [dropped.CREDENTIALS] if b"c2pa" in body else []
        elif kind in METADATA and not body.startswith(RENEWED.get(kind, ())) and not dropped.is_blank(body):
            kept.append(_segment(kind, body))
            names.append("the comment" if kind == COMMENT else f"the APP{kind - APP0} segment")
    if not notes and _bodies(layout, APP11, b"JP"):
        notes.append(dropped.note("JUMBF data"))
    trailer, trailer_notes = _sort_trailer(image, data, layout.trailer)
    if not layout.is_closed and dropped.has_clip(data):  # then nothing marks where the trailer starts
        trailer, trailer_notes = b"", [dropped.CLIP]
    encoding = {
        "options": {
            "qtables": image.quantization,
            "subsampling": JpegImagePlugin.get_sampling(image),
            "progressive": bool(image.info.get("progressive")),
        },
        "segments": kept,
        "trailer": trailer,
    }
    resources, iptc = photoshop.sort_resources(b"".join(_bodies(layout, APP13, PHOTOSHOP)))
    packets = _bodies(layout, APP1, XMP)
    notes += [dropped.note("second XMP packet")] * (len(set(packets)) > 1)
    return Picture.from_pillow(
        decode_whole(image, data, layout),
        lossless=False,
        encoding=encoding,
        format_bound=(*names, *[dropped.TRAILER] * bool(trailer)),
        extended_xmp=xmp.fresh_xmp(_extended_xmp(layout, b"".join(packets))),
        photoshop=resources,
        iptc=iptc,
        notes=(*notes, *trailer_notes),
    )


def _bodies(layout: Layout, kind: int, prefix: bytes) -> list[bytes]:
    return [body[len(prefix) :] for other, body, _ in layout.segments if other == kind and body.startswith(prefix)]


def _extended_xmp(layout: Layout, packet: bytes) -> bytes:
    """Each part starts with the whole's digest and length, and its own offset, so they sort into place."""
    parts = sorted(set(_bodies(layout, APP1, EXTENDED_XMP)))
    parts = [part for part in parts if part[:32] in packet] or parts
    return b"".join(part[40:] for part in parts if part[:32] == parts[0][:32])


def _sort_trailer(image: Any, data: bytes, trailer: bytes) -> tuple[bytes, list[str]]:
    """What is kept of the bytes after the picture, and notes on the rest."""
    if dropped.is_blank(trailer):
        return b"", []
    notes, further = [], _further_pictures(image.info.get("mp", b""), data)
    rest = trailer[max([0, *(end - len(data) + len(trailer) for _, end in further)]) :]
    has_clip = dropped.has_clip(trailer) or (
        xmp.promises_clip(image.info.get("xmp", b"")) and not dropped.is_blank(rest)
    )
    has_more = not has_clip and dropped.has_picture(rest)
    if has_more or not all(is_preview for is_preview, _ in further):
        notes.append(dropped.GAIN_MAP if dropped.has_gain_map(data) else dropped.EXTRA_PICTURES)
    notes += [dropped.CLIP] * has_clip
    return b"" if has_clip or has_more or dropped.is_blank(rest) else rest, notes


def _further_pictures(listing: bytes, data: bytes) -> list[tuple[bool, int]]:
    """For each that the multi-picture index lists: whether it is only a preview, and where it ends."""
    if not (table := ifd.read_directory(listing).get(PICTURE_LIST)):
        return []
    start, form = data.index(listing), f"{ifd.byte_order(listing)}3I"
    entries = [struct.unpack_from(form, table.value, at) for at in range(16, len(table.value) - 15, 16)]
    return [(kind >> 16 & 0xFF == PREVIEW_CLASS, start + at + size) for kind, size, at in entries]


def fit_jpeg(picture: Picture, quality: int | None) -> tuple[Picture, list[str]]:
    """With no more XMP in its main packet than a segment holds."""
    room = XMP_ROOM - len(xmp.with_pointer(b"</rdf:RDF>", b""))
    if len(picture.xmp) <= (room if picture.extended_xmp else XMP_ROOM):
        return picture, []
    whole, lost = xmp.merge(picture.xmp, picture.extended_xmp)
    main, extension = xmp.split(whole, room)
    if extension:
        note = "its XMP is over 64 KB, so a part is stored as extended XMP, which some programs do not read"
    else:
        note = "JPEG cannot hold the padding of its XMP" if main else "JPEG cannot hold its XMP, which is over 64 KB"
    return replace(picture, xmp=main, extended_xmp=extension), [*lost, note]


def encode_jpeg(picture: Picture, quality: int | None) -> bytes:
    options: dict[str, Any] = {"subsampling": 0, **picture.encoding.get("options", {})}
    if quality or "qtables" not in options:
        options |= {"qtables": None, "quality": quality or DEFAULT_QUALITY}
    options["extra"] = b"".join([*_metadata_segments(picture), *picture.encoding.get("segments", [])])
    bare = replace(picture, exif=b"", xmp=b"")
    try:
        data = bare.save_with_pillow("JPEG", **options)
    except OSError:
        if not options.get("progressive"):
            raise
        # Pillow guesses the size of a progressive file, and fails where the guess is too small.
        data = bare.save_with_pillow("JPEG", **options | {"progressive": False})
    return data + picture.encoding.get("trailer", b"")


def _metadata_segments(picture: Picture) -> list[bytes]:
    segments = [_segment(APP1, EXIF_PREFIX + part) for _, part in _parts(picture.exif, len(EXIF_PREFIX))]
    extension = picture.extended_xmp
    if picture.xmp:
        segments.append(_segment(APP1, XMP + (xmp.with_pointer(picture.xmp, extension) if extension else picture.xmp)))
    if extension:
        head = EXTENDED_XMP + xmp.digest(extension) + len(extension).to_bytes(4)
        segments += [_segment(APP1, head + at.to_bytes(4) + part) for at, part in _parts(extension, len(head) + 4)]
    resources = photoshop.with_iptc(picture.photoshop, picture.iptc)
    return segments + [_segment(APP13, PHOTOSHOP + part) for _, part in _parts(resources, len(PHOTOSHOP))]


def _parts(block: bytes, overhead: int) -> list[tuple[int, bytes]]:
    step = SEGMENT_ROOM - overhead
    return [(at, block[at : at + step]) for at in range(0, len(block), step)]


def _segment(kind: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body
