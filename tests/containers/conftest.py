"""Builders of small files. Chained pointers are packed by clang, from the bit fields of Apple's own header."""

import io
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import anefw

ARM64 = 0x0100000C


class Build:
    PRELOAD, KEXT, FILESET = 5, 11, 12
    CODE = 0x80000400

    @staticmethod
    def der(tag, *parts):
        body = b"".join(parts)
        size = len(body).to_bytes((len(body).bit_length() + 7) // 8 or 1)
        return bytes([tag]) + (size if len(body) < 0x80 else bytes([0x80 | len(size)]) + size) + body

    def im4p(self, payload, *elements, tag=b"anef", description=b"1"):
        strings = (self.der(0x16, text) for text in (b"IM4P", tag, description))
        return self.der(0x30, *strings, self.der(0x04, payload), *elements)

    @staticmethod
    def zip(members):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return file.getvalue()

    @staticmethod
    def tar(members):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, data in members.items():
                header = tarfile.TarInfo(name)
                header.size = len(data)
                archive.addfile(header, io.BytesIO(data))
        return file.getvalue()

    @staticmethod
    def command(kind, body):
        body += bytes(-len(body) % 8)
        return struct.pack("<II", kind, 8 + len(body)) + body

    def segment(self, name, address, offset, size, *sections, stored=None, protection=3):
        """Each section is a name, an offset in the segment, a size, and perhaps flags and `reserved1`."""
        stored = size if stored is None else stored
        body = struct.pack("<16s4Q4I", name, address, size, offset, stored, protection, protection, len(sections), 0)
        for section, inside, length, *rest in sections:
            flags, reserved1 = (*rest, 0, 0)[:2]
            body += struct.pack(
                "<16s16sQQI12xII8x", section, name, address + inside, length, offset + inside, flags, reserved1
            )
        return self.command(0x19, body)

    @staticmethod
    def header(file_type, *commands, cpu=ARM64):
        body = b"".join(commands)
        return struct.pack("<8I", 0xFEEDFACF, cpu, 2 * (cpu == ARM64), file_type, len(commands), len(body), 0, 0) + body

    @staticmethod
    def lay_out(size, parts):
        data = bytearray(size)
        for offset, part in parts.items():
            data[offset : offset + len(part)] = part
        return bytes(data)

    @staticmethod
    def fixup_table(pointer_format, segment_offset, page_starts, imports=()):
        starts = struct.pack("<II", 1, 8)
        starts += struct.pack(
            f"<IHHQIH{len(page_starts)}H", 0, 0x1000, pointer_format, segment_offset, 0, len(page_starts), *page_starts
        )
        entries, names = b"", b""
        for name in imports:
            entries += struct.pack("<I", len(names) << 9 | 1)
            names += name + b"\0"
        imports_at = 28 + len(starts)
        return (
            struct.pack("<7I", 0, 28, imports_at, imports_at + len(entries), len(imports), 1, 0)
            + starts
            + entries
            + names
        )

    def firmware(
        self, data=b"", *, base=0x8000, starts=None, starts_name=b"__chain_starts", unit=2, table=None, text=b""
    ):
        """An MH_PRELOAD. __TEXT is at offset 0x2000 and `base`, and __DATA at 0x1000 and `base` + 0x4000."""
        sections = [(b"__text", 0, 0x100, self.CODE), (b"__cstring", 0x100, 0x100)]
        if starts:
            sections.append((starts_name, 0x200, 4 * len(starts), 0, unit))
        commands = [
            self.segment(b"__TEXT", base, 0x2000, 0x1000, *sections, protection=5),
            self.segment(
                b"__DATA",
                base + 0x4000,
                0x1000,
                0x3000,
                (b"__const", 0, 0x1000),
                (b"__bss", 0x1000, 0x2000, 1),
                stored=0x1000,
            ),
            self.command(0x5, struct.pack("<II256xQ8x", 6, 68, base + 4)),
        ]
        if table:
            commands.append(self.command(0x80000034, struct.pack("<II", 0x3000, len(table))))
        parts = {
            0: self.header(self.PRELOAD, *commands),
            0x1000: data,
            0x2000: struct.pack("<2I", 0xD503201F, 0xD65F03C0),  # nop; ret
            0x2100: text,
            0x2200: struct.pack(f"<{len(starts or ())}I", *starts or ()),
        }
        return self.lay_out(0x3000, parts) + (table or b"")

    def fileset(self, names, base=0xFFFFFE0007004000):
        """Entry n has a header page, a page of code that calls entry 0's, and a page with a pointer to its code."""
        count, page = len(names), 0x1000
        first = (0x200 + 0x60 * count + page) // page * page
        headers, code, data, linkedit = (first + count * page * group for group in range(4))
        table = self.fixup_table(8, data, [0] * count)
        symbols = linkedit + len(table)
        parts = {linkedit: table + struct.pack("<IBBHQ", 1, 0xF, 1, 0, base + code) + b"\0_IOLog\0"}
        commands = [
            self.segment(b"__TEXT", base, 0, code),
            self.segment(b"__TEXT_EXEC", base + code, code, data - code),
            self.segment(b"__DATA_CONST", base + data, data, linkedit - data),
            self.command(0x80000034, struct.pack("<II", linkedit, len(table))),
        ]
        for index, name in enumerate(names):
            header, text, const = (start + index * page for start in (headers, code, data))
            commands.append(self.command(0x80000035, struct.pack("<QQII", base + header, header, 32, 0) + name + b"\0"))
            parts[header] = self.header(
                self.KEXT,
                self.segment(b"__TEXT", base + header, header, page),
                self.segment(b"__TEXT_EXEC", base + text, text, page, (b"__text", 0, 16, self.CODE), protection=5),
                self.segment(b"__DATA_CONST", base + const, const, page, (b"__const", 0, 8)),
                self.command(0x2, struct.pack("<4I", symbols, index == 0, symbols + 16, 8)),
            )
            call = 0x94000000 | (code - text - 4) // 4 % 2**26
            parts[text] = struct.pack("<4I", 0xA9BF7BFD, call, 0xA8C17BFD, 0xD65F03C0)  # stp; bl; ldp; ret
            parts[const] = struct.pack("<Q", 1 << 63 | 0xBEEF << 32 | text)
        return self.lay_out(symbols + 24, {0: self.header(self.FILESET, *commands), **parts})


@pytest.fixture(scope="session")
def build():
    return Build()


@pytest.fixture
def load(tmp_path, environment):
    """Gives the images in some bytes, by their paths within the file, whose own is empty."""

    def images(data, name="file", **options):
        path = tmp_path / name
        path.write_bytes(data)
        found = anefw.load_all([path], environment=environment, **options)
        return {inner.removeprefix(str(path)).removeprefix("!"): image for inner, image in found}

    return images


@pytest.fixture(scope="session")
def zig():
    pytest.importorskip("ziglang")
    return lambda *arguments: subprocess.run([sys.executable, "-m", "ziglang", *map(str, arguments)], check=True)


@pytest.fixture(scope="session")
def pack_pointers(zig, tmp_path_factory):
    """Gives the words of C initializers, such as `arm64e_rebase .target = 8`."""
    headers = Path(pytest.importorskip("ziglang").__file__).parent / "lib/libc/include/any-darwin-any/mach-o"

    def words(initializers):
        folder = tmp_path_factory.mktemp("pointers")
        pairs = [initializer.split(" ", 1) for initializer in initializers]
        fields = "".join(f"struct dyld_chained_ptr_{kind} p{index};" for index, (kind, _) in enumerate(pairs))
        values = ", ".join(f"{{{values}}}" for _, values in pairs)
        types = "".join(f"typedef __UINT{bits}_TYPE__ uint{bits}_t;" for bits in (16, 32, 64)) + "typedef int int32_t;"
        (folder / "stdint.h").write_text(types)
        (folder / "p.c").write_text(
            f'#include "fixup-chains.h"\nstruct {{ char m[8]; {fields} }} all = {{"MARKER!", {values}}};'
        )
        zig(
            "clang",
            "-target",
            "arm64-apple-macos13",
            "-I",
            folder,
            "-I",
            headers,
            "-c",
            folder / "p.c",
            "-o",
            folder / "p.o",
        )
        return (folder / "p.o").read_bytes().partition(b"MARKER!\0")[2][: 8 * len(pairs)]

    return words
