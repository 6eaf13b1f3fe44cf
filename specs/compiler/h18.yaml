# How Apple's compiler sets up tasks for H18. docs/compiler.md describes the format.
extends: h17

sources:
  h18_probes: output of the macOS 26 compiler, as recorded in joshuaswarren/mil-hwx-compiler, research/oracles/h18

products: {evidence: inferred, source: h18_probes, doc: "No probe shows where the DMA's interleave lies, so rows are not interleaved", lanes: 1}

style: {evidence: observed, source: h18_probes, probed: [elementwise, matmul]}

quantised:
  evidence: inferred
  source: vane
  doc: Taken to be as on H17, but that the bit for zero points has another use
  zero_points: false

records:
  - {first: 0x5500, last: 0x563c}
  - {first: 0x0, last: 0x50}
  - {first: 0x4d00, last: 0x4e04}
  - {first: 0x4100, last: 0x41a0}
  - {first: 0x4500, last: 0x4538}
  - {first: 0x4900, last: 0x492c}
  - {first: 0x5100, last: 0x5150}
  - {first: 0x5900, last: 0x592c}
  - {first: 0x5510, last: 0x5514, slot: $weights.slot, when: weights}
  - {first: 0x5638, last: 0x563c, slot: $table.slot, when: table}
  - {first: 0x4d18, last: 0x4d1c, slot: $source1.slot, when: source_dma}
  - {first: 0x4d30, last: 0x4d34, slot: $source2.slot, when: binary}
  - {first: 0x5110, last: 0x5114, slot: $destination.slot, when: result_dma}
  - {first: 0x4d10, last: 0x4d10, slot: 4, when: source_dma}
  - {first: 0x4d14, last: 0x4d14, slot: 4, when: binary}
  - {first: 0x5108, last: 0x5108, slot: 4, when: result_dma}

inherit_settings_except: [source_dma.source1_format, source_dma.source2_format, destination_dma.destination_format]
settings:
  - when: source_dma
    evidence: observed
    source: h18_probes
    set:
      source_dma.source1_data_set: {data_set: 0}
  - when: binary
    evidence: observed
    source: h18_probes
    set:
      source_dma.source2_data_set: {data_set: 0}
  - when: result_dma
    evidence: observed
    source: h18_probes
    set:
      destination_dma.destination_data_set: {data_set: 0}
      destination_dma.destination_format: {word: 0xf0000000}
