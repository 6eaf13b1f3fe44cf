"""A file compressed as a whole, such as a .ko.xz."""

from functools import partial

from anefw import Container, Member, Source
from anefw.spec import Specs
from anefw_formats.containers import is_tar, limits
from anefw_formats.containers.payloads import read_payload
from anefw_formats.containers.streams import CHUNK, blaming_damage, open_source
from anefw_formats.containers.tar import read_tar
from anefw_formats.generation import with_generation, with_hinted_generation
from anefw_formats.reader import Reader


def read_compressed(source: Source, compression: str, suffix: str) -> Container:
    name = source.name.rpartition("/")[2].removesuffix(suffix) or "data"
    with blaming_damage(f"the {compression} stream", 0):
        stream = open_source(source, compression)
        head = stream.read(limits.HEAD)
        if is_tar(head):
            return read_tar(source, compression)
        data = head + stream.read(limits.BULK)
    if len(data) <= limits.BULK:
        member = Member(name, lambda: data, len(data))
    else:
        member = Member(name, partial(_read_bulk, source, compression), head=head)
    return with_hinted_generation(Container(source=source, format=compression, members=(member,)))


def read_bare_payload(source: Source, compression: str, specs: Specs) -> Container:
    reader = Reader(source.data)
    _, size, read = read_payload(reader)
    members = [Member(source.name.rpartition("/")[2].removesuffix(f".{compression}") or "data", read, size)]
    if extra := reader.rest():
        members.append(Member("extra", lambda: extra, len(extra)))
    return with_generation(Container(source=source, format=compression, members=tuple(members)), specs)


def _read_bulk(source: Source, compression: str) -> bytes:
    """Measured before it is kept, since no header states its size reliably."""
    with blaming_damage(f"the {compression} stream", 0):
        stream = open_source(source, compression)
        while stream.read(CHUNK):
            limits.check_size(stream.tell(), "it")
        size = stream.tell()
        stream.seek(0)
        return stream.read(size)
