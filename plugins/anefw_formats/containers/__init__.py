"""Files that hold others: Apple's IM4P and IMG4, archives, and compressed files."""

import re
from typing import ClassVar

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


class ZipLoader(Loader):
    format = "zip"
    suffixes = (".zip", ".ipsw")

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.data[:4] in (b"PK\3\4", b"PK\5\6")

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.containers.zip import read_zip

        return read_zip(source, specs)


class TarLoader(Loader):
    format = "tar"
    suffixes = (".tar",)

    def probe(self, source: Source, specs: Specs) -> bool:
        return is_tar(source.data[:512])

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.containers.tar import read_tar

        return read_tar(source)


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


class _CompressedLoader(Loader):
    magic: ClassVar[bytes]
    """A pattern."""

    def probe(self, source: Source, specs: Specs) -> bool:
        # A disk image is many compressed streams end to end, and an index. It starts as the first of them does.
        return bool(re.match(self.magic, source.data[:10], re.DOTALL)) and not source.name.endswith(".dmg")

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.containers.compressed import read_compressed

        return read_compressed(source, self.format, self.suffixes[0])


class GzipLoader(_CompressedLoader):
    format, suffixes, magic = "gzip", (".gz", ".tgz"), rb"\x1f\x8b\x08"


class XzLoader(_CompressedLoader):
    format, suffixes, magic = "xz", (".xz", ".txz"), rb"\xfd7zXZ\0"


class ZstdLoader(_CompressedLoader):
    format, suffixes, magic = "zstd", (".zst", ".tzst"), rb"\x28\xb5\x2f\xfd"


class Bzip2Loader(_CompressedLoader):
    format, suffixes, magic = "bzip2", (".bz2", ".tbz2"), rb"BZh[1-9]1AY&SY"


class _BarePayloadLoader(Loader):
    """An IM4P's payload, as tools that take the wrapping off leave it."""

    magic: ClassVar[tuple[bytes, ...]]

    def probe(self, source: Source, specs: Specs) -> bool:
        return source.data[:8].startswith(self.magic) and not source.name.endswith(".dmg")

    def load(self, source: Source, specs: Specs) -> Image:
        from anefw_formats.containers.compressed import read_bare_payload

        return read_bare_payload(source, self.format, specs)


class LzfseLoader(_BarePayloadLoader):
    format, suffixes, magic = "lzfse", (".lzfse",), (b"bvx-", b"bvx1", b"bvx2", b"bvxn")


class LzssLoader(_BarePayloadLoader):
    format, suffixes, magic = "lzss", (".lzss",), (b"complzss",)


CONTAINER_LOADERS = (
    *(Im4pLoader, Img4Loader, ZipLoader, TarLoader),
    *(GzipLoader, XzLoader, ZstdLoader, Bzip2Loader, LzfseLoader, LzssLoader),
)
