"""Every hook. A plugin is a module with any of these functions, each marked `@anefw.hookimpl`.

Hooks only register things; the core decides when they run. Import heavy libraries inside the methods that
need them, since every command calls hooks.
"""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    import click

    from anefw.model.compilers import ModelCompiler
    from anefw.model.contracts import Analyzer, CorpusAnalyzer, Differ, Loader, Writer
    from anefw.model.devices import Device, Stub
    from anefw.model.exporters import Exporter
    from anefw.model.listings import CodeLister
    from anefw.model.model_formats import ModelFormat

ENTRY_POINT_GROUP = "anefw.v1"

hookspec = pluggy.HookspecMarker("anefw")
hookimpl = pluggy.HookimplMarker("anefw")


@hookspec
def anefw_loaders() -> Iterable[Loader]:
    """Formats to read."""


@hookspec
def anefw_writers() -> Iterable[Writer]:
    """Formats to write programs in."""


@hookspec
def anefw_model_formats() -> Iterable[ModelFormat]:
    """Formats of trained models, for `anefw compile` and `anefw decompile`."""


@hookspec
def anefw_model_compilers() -> Iterable[ModelCompiler]:
    """What turns a model's graph into a program, for `anefw compile` and `anefw precision`. The last one is used."""


@hookspec
def anefw_analyzers() -> Iterable[Analyzer]:
    """Analyses of one image, with their finding types, views and named queries."""


@hookspec
def anefw_corpus_analyzers() -> Iterable[CorpusAnalyzer]:
    """Analyses of all images of one generation."""


@hookspec
def anefw_differs() -> Iterable[Differ]:
    """Ways for `anefw diff` to compare two things of one kind."""


@hookspec
def anefw_code_listers() -> Iterable[CodeLister]:
    """What shows arm64 code for `anefw explain` and `anefw disasm`. The last one is used."""


@hookspec
def anefw_devices() -> Iterable[type[Device]]:
    """Kinds of device that a machine file for `anefw emulate` can name."""


@hookspec
def anefw_stubs() -> Iterable[Stub]:
    """Stand-ins for the functions that emulated code imports."""


@hookspec
def anefw_specs() -> Iterable[Path]:
    """Folders of YAML specs."""


@hookspec
def anefw_exporters() -> Iterable[Exporter]:
    """Formats for `anefw export`."""


@hookspec
def anefw_commands() -> Iterable[click.Command]:
    """Verbs for the command line."""
