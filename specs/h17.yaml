# H17: the M5 family. Nothing that the probes write has moved since H16.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - L2, the PE's config and the tile DMA have H16's layout. Shown by the probes, and by the stride offsets at the end of
#   the map itself.
generation: h17
extends: h16
inherited: {evidence: inferred, source: from_h16}

sources:
  probes: compiler output for the H17 probes in joshuaswarren/mil-hwx-compiler
  h17_map: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h17_register_map.md
  convolutions: compiler output for H17 convolutions in aurora-silicon/mil-hwx-compiler
  m6_study: 751K/Apple-Neural-Engine-Microarchitecture-Study-M6, notes
  from_h16: analogy with H16; the H17 probes agree wherever they write the register

grammar:
  evidence: observed
  source: probes

datapath:
  weight_copies: {value: 0, evidence: observed, source: convolutions}

header:
  registers:
    task:
      fields:
        id: {evidence: observed, source: probes}
        size: {evidence: observed, source: probes}
    control: {fields: {last: {evidence: observed, source: probes}}}

blocks:
  common:
    registers:
      input_width: {fields: {width: {evidence: observed, source: probes}}}
      input_channels: {fields: {channels: {evidence: observed, source: probes}}}
      output_width: {fields: {width: {evidence: observed, source: probes}}}
      output_channels: {fields: {channels: {evidence: observed, source: probes}}}
      unicast: {fields: {unicast: {evidence: observed, source: probes}}}
      config:
        reset: 0
        fields:
          trace: {bits: 22, evidence: documented, source: h17_map}
          relu_type: {bits: 26:24}
          winograd: {bits: 27, evidence: documented, source: m6_study, doc: "1-D Winograd. Dense 3x3 layers of stride 1 set it, and their weights lie as usual"}
          ne_transposed: {evidence: observed, source: probes}
      lanes: {fields: {lanes_log2: {evidence: observed, source: probes}}}
      task_info:
        fields:
          network_id: {bits: 28:21, evidence: observed, source: [probes, m6_study], doc: One bit higher than on H16}

  l2:
    registers:
      source1_config: {fields: {mode: {evidence: observed, source: probes}}}
      source1_base: {fields: {address: {evidence: observed, source: probes}}}
      source1_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source1_row_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      destination_config: {fields: {mode: {evidence: observed, source: probes}}}
      destination_base: {fields: {address: {evidence: observed, source: probes}}}
      destination_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      trace: {offset: 0xa4, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

  pe:
    registers:
      extra_config: {offset: 0x3c, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

  ne:
    registers:
      config:
        fields:
          mode: {evidence: observed, source: probes}
          unit_kernel: {evidence: observed, source: probes}
          activation: {evidence: observed, source: probes}
      extra_config: {offset: 0x30, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

  source_dma:
    registers:
      source1_config: {fields: {enable: {evidence: observed, source: probes}}}
      source1_base: {fields: {address: {evidence: observed, source: probes}}}
      source1_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      trace: {offset: 0x11c, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}
      source1_user_tag: {offset: 0x140, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

  destination_dma:
    registers:
      destination_config:
        fields:
          enable: {evidence: observed, source: probes}
          user_tag: {evidence: observed, source: probes}
      destination_base: {fields: {address: {evidence: observed, source: probes}}}
      destination_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      destination_user_tag: {offset: 0x58, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

  kernel_dma:
    registers:
      config:
        fields:
          enable: {evidence: observed, source: probes}
          last_task: {evidence: observed, source: probes}
          kernel_id: {evidence: observed, source: probes}
      weight_base: {fields: {address: {evidence: observed, source: probes}}}
      weight_config:
        fields:
          enable: {evidence: observed, source: probes}
          user_tag: {evidence: observed, source: probes}
      weight_offset: {fields: {bytes: {evidence: observed, source: probes}}}
      weight_size: {fields: {bytes: {evidence: observed, source: probes}}}
      table_config: {fields: {enable: {evidence: observed, source: probes}}}
      table_size: {fields: {bytes: {evidence: observed, source: probes}}}
      table_base: {fields: {address: {evidence: observed, source: probes}}}
      user_tag: {offset: 0x140, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

  cache_dma:
    registers:
      prefetch_rate: {offset: 0x34, evidence: documented, source: h17_map, fields: {value: {bits: 31:0}}}

rules:
  winograd:
    effect: assumed
    doc: Winograd's method is taken to round as the direct sum does
    expect: {common.config.winograd: 0}
    evidence: inferred
    source: convolutions
  table_layout:
    effect: assumed
    doc: The table is taken to be laid out as H13's and H16's are. No sample holds its bytes
    when: {task.type: neural, ne.activation: table}
    evidence: inferred
    source: from_h16
