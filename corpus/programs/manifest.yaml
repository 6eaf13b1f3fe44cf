# Each file is assembled from the .asm of its name by `make corpus`.
synthetic: true
images:
- file: gated_conv.hwx
- file: gated_conv.ane
- file: rectify.hwx
- file: difference.td
  generation: h16
  tensors:
  - {name: a, slot: 6, direction: in, shape: [1, 8, 4, 256]}
  - {name: b, slot: 8, direction: in, shape: [1, 8, 4, 256]}
  - {name: y, slot: 7, direction: out, shape: [1, 8, 4, 256]}
