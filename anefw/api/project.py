"""An angr project for any code image. angr cannot load firmware, kexts or kernel modules itself."""

import io
import logging
import struct
from typing import Any

from anefw.arm64 import decode_all, without_authentication
from anefw.errors import UnsupportedError
from anefw.model.code import ARM64, CodeImage, Section


def angr_project(image: CodeImage) -> Any:
    """An `angr.Project` with the image's sections at their addresses, and its symbols and imports as labels.

    Instructions that sign or check pointers are replaced by plain ones, since angr cannot decode them.
    """
    if image.architecture != ARM64 or not any(section.size for section in image.sections):
        raise UnsupportedError("it holds no arm64 code")
    # angr complains on import of a native engine that is not used here, and of each word that it cannot decode.
    for name in ("angr.state_plugins.unicorn_engine", "pyvex"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    import angr

    stream, segments = io.BytesIO(), []
    for section in image.sections:
        if section.size and image.section_at(section.address) is section:
            segments.append((stream.tell(), section.address, stream.write(_contents(section))))
    options = {"backend": "blob", "arch": "aarch64", "segments": segments, "base_addr": segments and image.base}
    entry = image.base if image.entry is None else image.entry
    project = angr.Project(stream, main_opts=options | {"entry_point": entry}, auto_load_libs=False)
    for symbol in image.symbols:
        project.kb.labels[symbol.address] = symbol.name
    for address, name in image.imports.items():
        project.kb.labels[address] = name
    return project


def _contents(section: Section) -> bytes:
    data = section.data
    if section.executable:
        words = [without_authentication(instruction.word) for instruction in decode_all(data)]
        data = struct.pack(f"<{len(words)}I", *words) + data[4 * len(words) :]
    return data.ljust(section.size, b"\0")[: section.size]
