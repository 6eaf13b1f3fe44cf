# A made-up chip whose instructions are six bytes each.
generation: six_byte
sources:
  design: the example's own design
instruction:
  bytes: 6
  evidence: documented
  source: design
  fields:
    size: {bits: 3:0}
    opcode: {bits: 7:4}
    address: {bits: 39:8, role: memory.address}
    flags: {bits: 47:40}
