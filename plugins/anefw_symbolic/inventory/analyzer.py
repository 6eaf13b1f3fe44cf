"""The analyzers that list what an image holds."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import Analyzer, CodeImage, Context, Finding, Function, Image
from anefw_symbolic.deep import DeepAnalyzer, functions_of
from anefw_symbolic.inventory.findings import SectionRow, StringRow, StringUse, SymbolRow, SystemRegisterUse, Version


@dataclass(frozen=True)
class InventoryAnalyzer(Analyzer):
    """What can be listed for any processor."""

    name = "inventory"
    version = 4
    produces = (SectionRow, SymbolRow, StringRow, Version)

    def accepts(self, image: Image) -> bool:
        return isinstance(image, CodeImage)

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.inventory.contents import contents

        return contents(image)


@dataclass(frozen=True)
class UsesAnalyzer(DeepAnalyzer):
    """The strings and system registers that each function uses."""

    name = "uses"
    version = 3
    requires = (Function,)
    produces = (StringUse, SystemRegisterUse)

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.inventory.contents import string_uses
        from anefw_symbolic.inventory.system_registers import system_register_uses

        for function in functions_of(image, context):
            yield from string_uses(image, function)
            yield from system_register_uses(image, function)
