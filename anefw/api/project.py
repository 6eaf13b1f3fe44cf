"""An angr project for any code image. angr cannot load firmware, kexts or kernel modules itself."""

import logging
from typing import Any

from anefw.errors import UnsupportedError
from anefw.model.code import ARM64, CodeImage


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
    import cle

    from anefw.api.backend import ImageBackend

    project = angr.Project(cle.Loader(ImageBackend(image), auto_load_libs=False))
    for symbol in image.symbols:
        project.kb.labels[symbol.address] = symbol.name
    for address, name in image.imports.items():
        project.kb.labels[address] = name
    return project
