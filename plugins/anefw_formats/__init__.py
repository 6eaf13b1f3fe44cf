"""File formats."""

from anefw import Loader, hookimpl
from anefw_formats.elf import ElfLoader
from anefw_formats.raw_arm64 import RawArm64Loader


@hookimpl
def anefw_loaders() -> list[Loader]:
    return [ElfLoader(), RawArm64Loader()]
