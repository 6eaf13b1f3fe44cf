"""Apple's two compressed formats. Each is measured from its headers first, and unpacked only when it is wanted."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from anefw import FormatError
from anefw_formats.containers.limits import check_size
from anefw_formats.reader import Reader

_LZFSE_BLOCKS = (b"bvx-", b"bvx1", b"bvx2", b"bvxn")
_LZFSE_END = b"bvx$"
_LZFSE_V1_HEADER, _LZFSE_V2_FIXED_HEADER = 772, 32
_LZSS_MAGIC, _LZSS_HEADER = b"complzss", 0x180
_WINDOW, _SHORTEST_MATCH, _LONGEST_MATCH = 4096, 3, 18


class Payload(NamedTuple):
    compression: str
    size: int
    read: Callable[[], bytes]


def read_payload(reader: Reader) -> Payload:
    """Leaves the reader at the end of the compressed stream."""
    magic = reader.part(0, min(reader.remaining, 8), "the payload").rest()
    if magic == _LZSS_MAGIC:
        return _lzss(reader)
    if magic[:4] in (*_LZFSE_BLOCKS, _LZFSE_END):
        return _lzfse(reader)
    reader.position = reader.end
    return Payload("none", reader.end - reader.start, reader.whole)


def _lzfse(reader: Reader) -> Payload:
    size = 0
    while (magic := reader.take(4)) != _LZFSE_END:
        start = reader.position - 4
        if magic not in _LZFSE_BLOCKS:
            raise FormatError("neither an LZFSE block nor the end of the stream is here", start)
        (unpacked,) = reader.unpack("<I")
        size += unpacked
        if magic == b"bvx-":
            reader.take(unpacked)
        elif magic == b"bvxn":
            reader.take(*reader.unpack("<I"))
        elif magic == b"bvx1":
            literals, matches = reader.unpack("<12xII")
            reader.take(start + _LZFSE_V1_HEADER - reader.position + literals + matches)
        else:
            first, second, header = reader.unpack("<QQI4x")
            if header < _LZFSE_V2_FIXED_HEADER:
                raise FormatError(f"an LZFSE block's header is {header} bytes long", start)
            reader.take(header - _LZFSE_V2_FIXED_HEADER + (first >> 20 & 0xFFFFF) + (second >> 40 & 0xFFFFF))
    check_size(size, "the LZFSE stream")
    stream = reader.part(0, reader.position - reader.start, "the LZFSE stream")
    return Payload("lzfse", size, partial(_unpack_lzfse, stream, size))


def _unpack_lzfse(reader: Reader, size: int) -> bytes:
    import lzfse

    try:
        data: bytes = lzfse.decompress(reader.whole()) if size else b""
    except (lzfse.error, MemoryError):  # On some damage it asks for ever more room, which it never fills.
        raise FormatError("the LZFSE stream is damaged", reader.start) from None
    if len(data) != size:
        raise FormatError(f"the LZFSE stream unpacks to {len(data)} bytes, not {size}", reader.start)
    return data


def _lzss(reader: Reader) -> Payload:
    checksum, size, length = reader.unpack(f">8xIII{_LZSS_HEADER - 20}x")
    check_size(size, "the LZSS stream")
    stream = reader.take(length)

    def read() -> bytes:
        data = _unpack_lzss(stream, size)
        if len(data) != size:
            raise FormatError(f"the LZSS stream does not unpack to its stated {size} bytes", reader.start)
        if zlib.adler32(data) != checksum:
            raise FormatError("the LZSS stream fails its checksum", reader.start)
        return data

    return Payload("lzss", size, read)


def _unpack_lzss(stream: bytes, most: int) -> bytes:
    """A flag byte says of each of the next eight items whether it is a byte, or a place in a ring and a length."""
    output = bytearray(b" " * _WINDOW)  # The ring starts full of spaces, and is first written just short of its end.
    at, end = 0, len(stream)
    while at < end and len(output) <= _WINDOW + most:
        flags = stream[at]
        at += 1
        for bit in range(8):
            if flags >> bit & 1:
                output += stream[at : at + 1]
                at += 1
            elif at + 1 < end:
                low, high = stream[at], stream[at + 1]
                at += 2
                length = (high & 0xF) + _SHORTEST_MATCH
                start = len(output) - ((len(output) - _LONGEST_MATCH - (low | high >> 4 << 8)) % _WINDOW or _WINDOW)
                match = output[start : start + length]
                output += match if len(match) == length else (match * length)[:length]
    return bytes(output[_WINDOW:])
