images:
- file: difference.td
  generation: h16
  synthetic: true
  parameters: {op: sub, batch: 1, c: 8, h: 4, w: 200}
  tensors:
  - {name: x, slot: 6, direction: in, shape: [1, 8, 4, 200], strides: [14336, 1792, 448, 2]}
  - {name: z, slot: 8, direction: in, shape: [1, 8, 4, 200], strides: [14336, 1792, 448, 2]}
  - {name: y, slot: 7, direction: out, shape: [1, 8, 4, 200], strides: [14336, 1792, 448, 2]}
  source: compiled by anefw; not run on a chip
