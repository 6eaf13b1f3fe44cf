generation: six_byte
synthetic: true
images:
- {file: example.bin, source: "the bytes 12 34 56 78 9A FF"}
- {file: accesses.bin, source: "four instructions, with the addresses 0x1000, 0x1004, 0x2000 and 0x1008"}
