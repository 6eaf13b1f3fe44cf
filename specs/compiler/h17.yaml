# How Apple's compiler sets up tasks for the M5 family. docs/compiler.md describes the format.
extends: h16

sources:
  h17_probes: output of the macOS 26 compiler, as recorded in joshuaswarren/mil-hwx-compiler, research/oracles/h17, and in its fork

tiling:
  evidence: inferred
  source: [h17_probes, wide]
  doc: The least units are fitted to one sample
  shared_groups: {least_units: 1, most_stacked: 8, fat_writes: true}
  winograd_lanes: 8

style: {evidence: observed, source: h17_probes, probed: [elementwise, matmul, conv]}

quantised:
  evidence: documented
  source: vane
  shown: [int8, uint8, int4, uint4, a 1-bit palette, a 2-bit palette, a 4-bit palette, a 6-bit palette, an 8-bit palette]

inherit_settings_except: []
settings:
  - when: result_dma
    evidence: observed
    source: h17_probes
    set:
      destination_dma.destination_config: {cache_hint: 2}
  - when: neural
    evidence: observed
    source: h17_probes
    set:
      common.config: {winograd: $winograd}
  - when: weights
    unless: written_weights
    evidence: observed
    source: h17_probes
    doc: Bit 28 detects zeros among the weights. The other bits are the register's reset value
    set:
      ne.weight_config: {word: 0x10000082}
  - when: zero_points
    evidence: documented
    source: vane
    set:
      ne.weight_config: {word: 0x82}
