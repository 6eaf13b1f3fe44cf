synthetic: true
images:
- {file: gated_conv.hwx, parameters: {op: conv, c: 8}}
- {file: gated_conv.ane}
- file: difference.td
  generation: h16
  tensors:
  - {name: a, slot: 6, direction: in, shape: [1, 8, 4, 256]}
  - {name: b, slot: 8, direction: in, shape: [1, 8, 4, 256]}
  - {name: y, slot: 7, direction: out, shape: [1, 8, 4, 256]}
- {file: toy_engine.ko}
- {file: toy1_kernelcache_O2.im4p}
- {file: submit.log, generation: h13}
- {file: power.txt, generation: h13}
- {file: cut.hwx, source: cut short so that it fails to load}
