"""Files that hold others: Apple's IM4P and IMG4, archives, and compressed files."""

import re

from anefw import Image, Loader, Source
from anefw.spec import Specs


def _is_der_named(source: Source, name: bytes) -> bool:
    """Whether it is a DER sequence, of any length, that starts with this string."""
    length = rb"(?:[\0-\x7f]|\x81.|\x82..|\x83...|\x84....)"
    return re.match(rb"\x30" + length + rb"\x16\x04" + name, source.data[:12], re.DOTALL) is not None


class Im4pLoader(Loader):
    format = "im4p"
    suffixes = (".im4p",)

    def probe(self, source: Source, specs: Specs) -> bool:
        return _is_der_named(source, b"IM4P")

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.containers.img4 import read_im4p

        return read_im4p(source, specs)


class Img4Loader(Loader):
    format = "img4"
    suffixes = (".img4",)

    def probe(self, source: Source, specs: Specs) -> bool:
        return _is_der_named(source, b"IMG4")

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.containers.img4 import read_img4

        return read_img4(source, specs)
