"""Static analysis of arm64 drivers and firmware, on code lifted by angr."""

from anefw import Analyzer, hookimpl


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_symbolic.functions.analyzer import FunctionAnalyzer
    from anefw_symbolic.inventory.analyzer import InventoryAnalyzer, UsesAnalyzer
    from anefw_symbolic.mmio.analyzer import MmioAnalyzer

    return [InventoryAnalyzer(), FunctionAnalyzer(), UsesAnalyzer(), MmioAnalyzer()]
