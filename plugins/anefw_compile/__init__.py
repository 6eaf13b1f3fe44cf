"""Compile operations to programs. See docs/compiler.md."""

from typing import TYPE_CHECKING, Any

from anefw import hookimpl

if TYPE_CHECKING:
    import click

    from anefw_compile.builder import Builder, Value
    from anefw_compile.output import save
else:

    def __getattr__(name: str) -> Any:
        """The public names need numpy, which most verbs do without."""
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'output' if name == 'save' else 'builder'}"), name)


__all__ = ["Builder", "Value", "save"]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_compile.commands import compile_command

    return [compile_command]
