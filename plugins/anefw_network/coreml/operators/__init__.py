"""MIL's operators, as nodes of the graph. The defaults are those of coremltools."""

from anefw_network.coreml.call import Translate
from anefw_network.coreml.operators import arithmetic, compression, indexing, layers, layout, recurrent, resize, windows

OPERATORS: dict[str, Translate] = {
    name: translate
    for module in (arithmetic, compression, indexing, layers, layout, recurrent, resize, windows)
    for name, translate in module.OPERATORS.items()
}
