"""The kexts of a kernel from before kernel collections, which lists them in a property list in __PRELINK_INFO."""

from collections.abc import Iterator
from xml.etree import ElementTree

from anefw import FormatError
from anefw_formats.macho.file import MachOFile, SectionHeader

_NO_CODE = (1 << 63) - 1


def prelink_info(file: MachOFile) -> SectionHeader | None:
    listed = (s for s in file.sections if (s.segment, s.name) == ("__PRELINK_INFO", "__info") and s.size)
    return next(listed, None)


def prelinked_kexts(file: MachOFile, section: SectionHeader) -> Iterator[tuple[str, int]]:
    """The name of each kext that has code, and the offset of its header."""
    text = file.at(section.address, section.size, "__PRELINK_INFO")
    try:
        # plistlib cannot read this: the kernel's dialect has references to earlier values.
        root = ElementTree.fromstring(text.whole().rstrip(b"\0"))
        values = {node.get("ID"): node.text for node in root.iter() if node.get("ID")}
        for kext in root.iterfind(".//array/dict"):
            pairs = zip(kext[::2], kext[1::2], strict=False)
            fields = {key.text: values.get(value.get("IDREF")) or value.text or "" for key, value in pairs}
            if address := fields.get("_PrelinkExecutableSourceAddr") or fields.get("_PrelinkExecutableLoadAddr"):
                name = fields["CFBundleIdentifier"]
                if (address_number := int(address, 0) % 2**64) != _NO_CODE:
                    yield name, file.at(address_number, None, name).start
    except (ElementTree.ParseError, ValueError, KeyError) as error:
        raise FormatError(f"__PRELINK_INFO does not list kexts as expected: {error!r}", text.start) from None
