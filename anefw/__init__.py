"""Turn Apple Neural Engine binaries into knowledge.

The public API is what `__init__.pyi` lists, and the `__all__` of `anefw.arm64`, `anefw.code`, `anefw.isa`,
`anefw.graph`, `anefw.spec`, `anefw.cli` and `anefw.document`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
