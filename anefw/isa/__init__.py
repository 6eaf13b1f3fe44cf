"""The layers of a program, each with its inverse: stream, registers, operations. See docs/architecture.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
