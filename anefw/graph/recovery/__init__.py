"""From a program back to its network.

The tasks are run on *cells* in place of numbers. A cell says which value of which node lies at a place in memory.
A task that only moves data moves cells, and leaves no trace. One that computes makes a node, and writes its cells.
Cells are kept as strides, and are listed one by one only where views do not compose: see `indices`.
"""
