# The sample firmware with rings, sent an M2 program with one input, or two, and asked to call it.
# `anefw convert PROGRAM -o p.anec --sections FOLDER` writes the six sections. Give each with --file, and the inputs x and w too.
buffers:
  shared: {size: 0x20000}
  generic: {file: generic.bin}
  kernel: {file: kernel.bin}
  descriptor: {file: descriptor.bin}
  operation: {file: operation.bin}
  procedure: {file: procedure.bin}
  tdprop: {file: tdprop.bin}
  x: {size: 0x10000}
  w: {size: 0x10000}
  y: {size: 0x10000}
  start: {size: 12}
  # After the id, a record for each section: valid, two unused words, its address, and two more.
  load:
    size: 0x1c0
    u64: [0x200_0000_0000,
          1, 0, 0, generic, 0, 0,    1, 0, 0, kernel, 0, 0,     1, 0, 0, descriptor, 0, 0,
          1, 0, 0, operation, 0, 0,  1, 0, 0, procedure, 0, 0,  1, 0, 0, tdprop, 0, 0]
  # Program 0 at priority 2, with three buffers. Each record begins with 1 and the buffer's number.
  call:
    u64: [0x204_0000_0000, 0, 0, 2, 0, 3, 0, 0, 0, 0, 0, 0,
          0x5_0000_0001, 0, 0, x, 0, 0,  0x6_0000_0001, 0, 0, w, 0, 0,  0x4_0000_0001, 0, 0, y, 0, 0]
devices:
- type: rings
  at: 0x2_8400_0000
  memory: shared
  messages: [{at: start, length: 12}, {at: load, length: 0x1c0}, {at: call, length: 0xf0, event: true}]
- {type: task-manager, at: 0x2_85c0_0000, generation: h14}
