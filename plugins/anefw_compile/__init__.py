"""Compile operations to programs. See docs/compiler.md."""

from typing import TYPE_CHECKING

import lazy_loader

from anefw import ModelCompiler, hookimpl

if TYPE_CHECKING:
    import click

# pluggy finds hooks with `dir`, so the loader's `__dir__`, which lists only the public names, is left out.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_compile.commands import compile_command

    return [compile_command]


@hookimpl
def anefw_model_compilers() -> list[ModelCompiler]:
    from anefw_compile.models import Compiler

    return [Compiler()]
