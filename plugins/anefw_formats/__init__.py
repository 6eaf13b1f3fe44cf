"""File formats, in and out."""

from typing import TYPE_CHECKING

from anefw import Loader, Writer, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def anefw_loaders() -> list[Loader]:
    from anefw_formats.ane import AneLoader
    from anefw_formats.containers import CONTAINER_LOADERS
    from anefw_formats.elf import ElfLoader
    from anefw_formats.hwx import HwxLoader
    from anefw_formats.macho import FatLoader, FilesetLoader, MachOLoader
    from anefw_formats.raw_arm64 import RawArm64Loader
    from anefw_formats.raw_tasks import RawTasksLoader

    programs = (HwxLoader, AneLoader, RawTasksLoader)
    code = (ElfLoader, MachOLoader, FilesetLoader, FatLoader, RawArm64Loader)
    return [loader() for loader in (*programs, *code, *CONTAINER_LOADERS)]


@hookimpl
def anefw_writers() -> list[Writer]:
    from anefw_formats.ane_writer import AnecWriter, AneWriter
    from anefw_formats.hwx_writer import HwxWriter
    from anefw_formats.raw_tasks import RawTasksWriter

    return [HwxWriter(), AneWriter(), AnecWriter(), RawTasksWriter()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_formats.convert import convert

    return [convert]
