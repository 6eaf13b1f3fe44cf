"""The analyzer that lists what an image holds."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import Analyzer, CodeImage, Context, Finding, Image
from anefw_symbolic.inventory.findings import SectionRow, StringRow, SymbolRow, Version


@dataclass(frozen=True)
class InventoryAnalyzer(Analyzer):
    """What can be listed for any processor."""

    name = "inventory"
    version = 4
    produces = (SectionRow, SymbolRow, StringRow, Version)

    background: bool = False
    """Load the members of a kernel collection or an IPSW that do not concern the ANE, to list them too."""

    def accepts(self, image: Image) -> bool:
        return isinstance(image, CodeImage)

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.inventory.contents import contents

        return contents(image)
