"""XMP packets: freed of what points to the old picture, and split or joined for JPEG's segments of 64 KB."""

import hashlib
import re
from typing import Any

from derain_cli.media.formats import dropped

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_CLIP = rb"\w*Camera:(?:MotionPhoto|MicroVideo)\w*"
_STALE = rb"x[ma]p:Thumbnails|\w*Container:Directory|hdrgm:\w+|xmpNote:HasExtendedXMP|" + _CLIP


def _without(names: bytes, packet: bytes) -> bytes:
    """A property may be an element or an attribute."""
    return re.sub(rb"""(?s)<(%b)\b(?:[^<>]*/>|.*?</\1>)|\s(?:%b)=(["']).*?\2""" % (names, names), b"", packet)


def fresh_xmp(packet: bytes | str | None) -> bytes:
    """Without thumbnails, and without pointers to gain maps and motion clips, which are not carried over."""
    return _without(_STALE, packet.encode() if isinstance(packet, str) else packet) if packet else b""


def orientation(packet: bytes) -> int:
    stated = re.search(rb"""tiff:Orientation(?:=["']|>)([1-8])""", packet)
    return int(stated[1]) if stated else 1


def without_orientation(packet: bytes) -> bytes:
    return packet if orientation(packet) == 1 else _without(b"tiff:Orientation", packet)


def promises_clip(packet: bytes) -> bool:
    return bool(re.search(rb""":(?:MotionPhoto|MicroVideo)(?:=["']|>)1""", packet))


def digest(extension: bytes) -> bytes:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()


def with_pointer(packet: bytes, extension: bytes) -> bytes:
    about = re.search(rb"""rdf:about=(?:"[^"]{0,64}"|'[^']{0,64}')""", packet)  # all descriptions must agree on it
    pointer = b'<rdf:Description %-76b xmlns:xmpNote="http://ns.adobe.com/xmp/note/" xmpNote:HasExtendedXMP="%b"/>' % (
        about[0] if about else b'rdf:about=""',
        digest(extension),
    )
    return packet.replace(b"</rdf:RDF>", pointer + b"</rdf:RDF>", 1)


def _parse(packet: bytes) -> Any:
    """The document, or None if it is not XML."""
    from xml.dom import minidom  # seldom needed
    from xml.parsers.expat import ExpatError

    try:
        return minidom.parseString(packet.strip(b"\0 \r\n"))
    except ExpatError:
        return None


def _descriptions(document: Any) -> list[Any]:
    """The outermost ones, each declaring the namespaces that it inherits, so that it can be moved."""
    roots = document.getElementsByTagNameNS(RDF, "RDF")[:1] if document else []
    found = [node for root in roots for node in root.childNodes if node.localName == "Description"]
    for description in found:
        ancestor = description
        while (ancestor := ancestor.parentNode) is not document:
            for name, value in ancestor.attributes.items():
                if name.startswith("xmlns") and not description.hasAttribute(name):
                    description.setAttribute(name, value)
    return found


def _serialised(document: Any) -> bytes:
    return "".join(node.toxml() for node in document.childNodes).encode()


def merge(packet: bytes, extension: bytes) -> tuple[bytes, list[str]]:
    """One packet of both, or else the first and a note."""
    if not (packet and extension):
        return packet or extension, []
    added = "".join(description.toxml() for description in _descriptions(_parse(extension))).encode()
    if not added or b"</rdf:RDF>" not in packet:
        return packet, [dropped.note("extended XMP")]
    return packet.replace(b"</rdf:RDF>", added + b"</rdf:RDF>", 1), []


def split(packet: bytes, room: int) -> tuple[bytes, bytes]:
    """A packet that fits, and an extension with its largest properties. Both are empty where that cannot be done."""
    if not (document := _parse(packet)):
        return b"", b""
    properties, homes = [], []
    for description in _descriptions(document):
        home = description.cloneNode(False)
        homes.append(home)
        properties += [(len(node.toxml().encode()), node, home) for node in description.childNodes if node.localName]
        for attribute in description.attributes.values():
            if not attribute.name.startswith("xmlns") and attribute.localName != "about":
                home.removeAttribute(attribute.name)
                properties.append((len(f'{attribute.name}="{attribute.value}"'.encode()), attribute, home))
    excess, moved = len(_unpadded(_serialised(document))) - room, False
    for size, node, home in sorted(properties, key=lambda entry: -entry[0]):
        if excess <= 0:
            break
        if node.nodeType == node.ATTRIBUTE_NODE:
            home.setAttribute(node.name, node.value)
            node.ownerElement.removeAttribute(node.name)
        else:
            home.appendChild(node)
        excess, moved = excess - size, True
        if excess <= 0:  # the sizes count indentation, so they are checked
            excess = len(_unpadded(_serialised(document))) - room
    if excess > 0:
        return b"", b""
    body = "".join(home.toxml() for home in homes)
    extension = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">{body}</rdf:RDF></x:xmpmeta>'
    return _unpadded(_serialised(document)), extension.encode() if moved else b""


def _unpadded(packet: bytes) -> bytes:
    return re.sub(rb">\s{2,}<", b"> <", packet)
