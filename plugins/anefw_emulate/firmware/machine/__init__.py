"""What surrounds the processor: the machine file, the layout of memory, the bus, and the runs on them."""
