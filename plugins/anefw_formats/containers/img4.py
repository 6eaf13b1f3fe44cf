"""Image4. An IM4P wraps a payload, and an IMG4 wraps an IM4P with its signed manifest. Both are DER."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asn1crypto import parser

from anefw import Container, FormatError, Lint, Member, Source
from anefw.spec import Specs
from anefw_formats.containers import Im4pLoader, Img4Loader
from anefw_formats.containers.payloads import read_payload
from anefw_formats.generation import with_generation
from anefw_formats.reader import Reader, as_text

_BOOLEAN, _INTEGER, _OCTETS, _SEQUENCE, _STRING = 0x01, 0x02, 0x04, 0x30, 0x16
_CONTEXT_CLASS = 0xA0
_NAMED_ELEMENTS = {b"PAYP": "properties", b"IM4M": "manifest", b"IM4R": "restore info"}
_KEYBAG_KINDS = {1: "production", 2: "development"}
_MOST_ELEMENTS = 256
_PLAIN_MAGICS = (b"bvx2", b"bvxn", b"bvx-", b"complzss", b"\xcf\xfa\xed\xfe")
_FIRMWARE_TAG = "ane"  # anef, and ane1 and so on for further engines


class Element(NamedTuple):
    """A DER element. `tag` is its first byte."""

    tag: int
    offset: int
    header: bytes
    content: bytes

    @property
    def content_offset(self) -> int:
        return self.offset + len(self.header)

    def children(self) -> list["Element"]:
        found: list[Element] = []
        at = 0
        while at < len(self.content):
            if len(found) == _MOST_ELEMENTS:
                raise FormatError(f"a DER sequence has more than {_MOST_ELEMENTS} elements", self.offset)
            found.append(_element(self.content[at:], self.content_offset + at))
            at += len(found[-1].header) + len(found[-1].content)
        return found


@dataclass(frozen=True, kw_only=True)
class Image4(Container):
    elements: tuple[Element, ...] = field(repr=False)
    """Those that follow the payload, familiar or not."""

    def describe(self) -> dict[str, Any]:
        elements = [
            {"element": _role(each), "tag": hex(each.tag), "offset": each.offset, "size": len(each.content)}
            for each in self.elements
        ]
        return super().describe() | {"elements": elements}


def read_img4(source: Source, specs: Specs) -> Container:
    (payload, *elements), trailing = _open(source, b"IMG4", (_SEQUENCE,))
    image = Image4(
        source=source,
        format=Img4Loader.format,
        members=(_member("IM4P", payload.header + payload.content), *trailing),
        elements=tuple(elements),
        lints=tuple(_unfamiliar(elements)),
    )
    return with_generation(image, specs)


def read_im4p(source: Source, specs: Specs) -> Container:
    (kind, about, payload, *elements), trailing = _open(source, b"IM4P", (_STRING, _STRING, _OCTETS))
    tag, description = as_text(kind.content), as_text(about.content)
    roles = {_role(element): element for element in elements}
    stated_size = _integers(roles["sizes"])[1] if "sizes" in roles else None
    details: dict[str, Any] = {"tag": tag, "description": description, "unpacked_size": stated_size}
    if "properties" in roles:
        details["properties"] = ", ".join(_properties(roles["properties"])) or "none"
    lints = list(_unfamiliar(elements))
    members = []
    reader = Reader(source.data).part(payload.content_offset, len(payload.content), "the payload")
    # A tool that decrypts a payload may leave its keybags behind.
    details["encrypted"] = "keybags" in roles and not payload.content.startswith(_PLAIN_MAGICS)
    if details["encrypted"]:
        details["keybags"] = ", ".join(_keybags(roles["keybags"])) or "none"
        message = f"{tag} ({description}), {len(payload.content)} bytes, keybags: {details['keybags']}; not decrypted"
        lints.append(Lint(rule="encrypted", location="payload", message=message))
    else:
        compression, size, read = read_payload(reader)
        if compression != "none" and stated_size not in (None, size):
            raise FormatError(f"the payload unpacks to {size} bytes, not {stated_size}", roles["sizes"].offset)
        details |= {"compression": compression, "unpacked_size": size}
        members.append(Member(tag or "payload", read, size))
        if reader.remaining:
            members.append(_member("extra", reader.rest()))
    image = Image4(
        source=source,
        format=Im4pLoader.format,
        members=(*members, *trailing),
        details=details,
        elements=tuple(elements),
        lints=tuple(lints),
    )
    return with_generation(image, specs, tags=[description] if tag.startswith(_FIRMWARE_TAG) else [])


def _open(source: Source, name: bytes, tags: tuple[int, ...]) -> tuple[list[Element], list[Member]]:
    """The elements after the name, of which the first must have these tags, and what follows the sequence."""
    outer = _element(source.data[:], 0)
    elements = outer.children() if outer.tag == _SEQUENCE else []
    if not elements or elements[0].content != name:
        raise FormatError(f"no {name.decode()} signature", 0)
    end = outer.content_offset + len(outer.content)
    for index, tag in enumerate(tags, 1):
        if index == len(elements) or elements[index].tag != tag:
            offset = elements[index].offset if index < len(elements) else end
            raise FormatError(f"element {index} of an {name.decode()} must have DER tag {tag:#x}", offset)
    return elements[1:], [_member("trailing", source.data[end:])] if end < len(source.data) else []


def _element(data: bytes, offset: int) -> Element:
    try:
        _, _, _, header, content, trailer = parser.parse(data)
    except ValueError as error:
        raise FormatError(f"a DER element is damaged or cut short: {error}", offset) from None
    if trailer:
        raise FormatError("a DER element does not state its length", offset)
    return Element(header[0], offset, header, content)


def _member(name: str, data: bytes) -> Member:
    return Member(name, lambda: data, len(data))


def _role(element: Element) -> str:
    if element.tag == _OCTETS:
        return "keybags"
    try:
        wrapped = element.children() if element.tag & 0xE0 == _CONTEXT_CLASS else []
        sequence = wrapped[0] if wrapped else element
        children = sequence.children() if sequence.tag == _SEQUENCE else []
    except FormatError:
        return "unfamiliar"
    if not wrapped and [child.tag for child in children] == [_INTEGER, _INTEGER]:
        return "sizes"
    return _NAMED_ELEMENTS.get(children[0].content if children else b"", "unfamiliar")


def _unfamiliar(elements: list[Element]) -> Iterator[Lint]:
    for element in elements:
        if _role(element) == "unfamiliar":
            message = f"{len(element.content)} bytes: {(element.header + element.content[:64]).hex()}"
            yield Lint(rule="unfamiliar-element", location=f"offset {element.offset:#x}", message=message)


def _integers(sequence: Element) -> list[int]:
    return [int.from_bytes(child.content, "big") for child in sequence.children() if child.tag == _INTEGER]


def _keybags(element: Element) -> list[str]:
    try:
        bags = _element(element.content, element.content_offset).children()
        return [_KEYBAG_KINDS.get(kind, f"kind {kind:#x}") for bag in bags for kind in _integers(bag)[:1]]
    except FormatError:
        return ["unreadable"]


def _properties(element: Element) -> Iterator[str]:
    """`PAYP` is followed by a set of tagged pairs, each a name and a value."""
    sequence = element if element.tag == _SEQUENCE else element.children()[0]
    for group in sequence.children()[1:]:
        for tagged in group.children():
            for name, *values in filter(None, (pair.children() for pair in tagged.children())):
                yield f"{as_text(name.content)} = {' '.join(map(_shown, values))}"


def _shown(value: Element) -> str:
    if value.tag == _INTEGER:
        return hex(int.from_bytes(value.content, "big"))
    if value.tag == _BOOLEAN:
        return str(any(value.content)).lower()
    return as_text(value.content) if value.tag == _STRING else value.content.hex()
