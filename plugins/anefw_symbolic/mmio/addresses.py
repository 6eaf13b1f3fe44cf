"""Which constants can be the address of a device."""

from anefw import CodeImage
from anefw_symbolic.engine.terms import NEGATIVE_INTS
from anefw_symbolic.instructions import PAGE

# A smaller constant is more likely a size, or a field of a null pointer.
_LOWEST_DEVICE = 1 << 16
_HIGHEST_DEVICE = 1 << 48
# A raw image does not say how much zeroed data follows it.
_UNSTORED_DATA = 16 << 20


def page_of(address: int) -> int:
    return address - address % PAGE


def could_be_mapped(image: CodeImage, address: int) -> bool:
    """Whether it is physical, and clear of the image's own memory."""
    return (
        _LOWEST_DEVICE <= address < _HIGHEST_DEVICE
        and address not in NEGATIVE_INTS
        and not is_own_memory(image, address)
    )


def is_own_memory(image: CodeImage, address: int) -> bool:
    """Sections and imports take whole pages."""
    if image.format == "raw-arm64":
        size = image.sections[0].size
        # U-Boot is linked at 0 and relocates itself, so its pointers are still offsets into the file.
        return 0 <= address - image.base < size + _UNSTORED_DATA or address < size
    page = page_of(address)
    if page in image.imports or image.section_at(address):
        return True
    # The base of a table that is indexed from 1 lies just before its section.
    return any(section.address < page + PAGE and page < section.end for section in image.sections)
