"""Zip, and so IPSW."""

import stat
from functools import partial
from zipfile import BadZipFile, ZipFile, ZipInfo

from anefw import Container, FormatError, Source, UnsupportedError
from anefw.spec import Specs
from anefw_formats.containers import ZipLoader
from anefw_formats.containers.archive import Archive
from anefw_formats.containers.ipsw import with_build_manifest
from anefw_formats.containers.streams import blaming_damage, open_source

_ENCRYPTED = 0x1
_DAMAGE = (BadZipFile, ValueError, OverflowError)


def read_zip(source: Source, specs: Specs) -> Container:
    with blaming_damage("the zip's directory", len(source.data), NotImplementedError, *_DAMAGE):
        file = ZipFile(open_source(source))
    archive = Archive()
    for entry in file.infolist():
        archive.count(entry.file_size)
    if sum(entry.compress_size for entry in file.infolist()) > len(source.data):
        raise FormatError("the zip's members overlap, or run past its end", file.start_dir)
    for entry in file.infolist():
        if entry.flag_bits & _ENCRYPTED:
            archive.leave_out(entry.filename, f"{entry.file_size} bytes; not decrypted", rule="encrypted")
        elif stat.S_ISLNK(entry.external_attr >> 16):
            archive.leave_out(entry.filename, "not a regular file")
        elif not entry.filename.endswith("/"):
            archive.add(entry.filename, entry.file_size, partial(_read, file, entry))
    container = archive.container(source, ZipLoader.format)
    return with_build_manifest(container, specs)


def _read(file: ZipFile, entry: ZipInfo, size: int) -> bytes:
    try:
        with blaming_damage(entry.filename, max(entry.header_offset, 0), *_DAMAGE), file.open(entry) as stream:
            data = stream.read(size)
    except NotImplementedError as error:
        raise UnsupportedError(f"{entry.filename}, of zip method {entry.compress_type}: {error}") from None
    if len(data) != size:
        raise FormatError(f"{entry.filename} ends {size - len(data)} bytes too soon", entry.header_offset)
    return data
