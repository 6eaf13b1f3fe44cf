# H15: the M3 family. It has H14's header and common block, and H16's PE and DMA blocks.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - 0x30, 0x34 and the 3-D kernel are as h14.yaml says, and the PE's codes as h16.yaml says.
# - The source DMA and the kernel DMA have H16's layout, since the probes write H16's addresses.
generation: h15
extends: h16
inherited: {evidence: inferred, source: from_h16}

sources:
  probes: compiler output for the H15 probes in joshuaswarren/mil-hwx-compiler
  like_h13: analogy with H13, as in its compiler output and tinygrad/tinygrad at 9c6e507518, extra/accel/ane/lib/aneregs.json
  h14_map: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h14_register_map.md
  from_h16: analogy with H16; the H15 probes agree wherever they write the register

grammar:
  evidence: observed
  source: probes
  header_words: 8
  extra_header_word: {word: 7, bits: 1:0}

datapath:
  linux_hwx_tensors: {value: 0, evidence: documented, source: m4_checker, doc: The loader takes only H16 and H17}

header:
  registers:
    task:
      fields:
        id: {evidence: observed, source: probes}
        size: {evidence: observed, source: probes}
    live_outs: {offset: 0x18}
    control: {offset: 0x1c, fields: {last: {evidence: observed, source: probes}}}
    dependency: {offset: 0x20}

blocks:
  common:
    registers:
      input_size:
        offset: 0x0
        reset: 0x1000100
        evidence: observed
        source: probes
        fields:
          width: {bits: 14:0, role: input.width}
          height: {bits: 30:16, role: input.height}
      input_depth: {offset: 0x4, fields: {depth: {bits: 14:0, evidence: documented, source: h14_map}}}
      formats: {offset: 0x8}
      input_channels: {reset: 0x10, fields: {channels: {evidence: observed, source: probes}}}
      output_channels: {offset: 0x10, reset: 0x10, fields: {channels: {evidence: observed, source: probes}}}
      output_size:
        offset: 0x14
        reset: 0x1000100
        evidence: observed
        source: probes
        fields:
          width: {bits: 14:0, role: output.width}
          height: {bits: 30:16, role: output.height}
      output_depth: {offset: 0x18, fields: {depth: {bits: 14:0, evidence: documented, source: h14_map}}}
      lanes:
        offset: 0x1c
        fields:
          lanes_log2: {evidence: observed, source: probes}
          fat_tile: null
          work_unit_stack_log2: null
      kernel: {offset: 0x20}
      kernel_3d: {offset: 0x24}
      groups:
        offset: 0x28
        reset: 0x10001
        fields:
          count: {bits: 12:0, evidence: documented, source: h14_map}
          unicast: {bits: 14, role: groups.unicast, evidence: observed, source: probes, doc: Each output channel reads its own run of input channels}
          multiply_pairs: {bits: 15, evidence: documented, source: h14_map, doc: ElemMultMode}
          unicast_inputs: {bits: 31:16, role: groups.unicast_inputs, evidence: documented, source: h14_map}
      tile: {offset: 0x2c, fields: {height: {bits: 14:0, evidence: observed, source: probes}}}
      patch:
        offset: 0x30
        fields:
          width_log2: {evidence: observed, source: probes}
          height_log2: {evidence: observed, source: probes}
      pe_operands:
        offset: 0x34
        fields:
          index_transposed: null
          index_broadcast: null
          primary_source: null
          pe_cores: null
      config:
        offset: 0x38
        fields:
          type: {evidence: observed, source: probes}
          cores_log2: {evidence: observed, source: probes}
          context_switch_in: {bits: 22, evidence: inferred, source: like_h13}
          context_switch_out: {bits: 24, evidence: inferred, source: like_h13}
          double_buffer_accumulator: {bits: 26, evidence: inferred, source: like_h13}
          ne_transposed: {evidence: observed, source: probes}
          relu_type: null
      task_info: {offset: 0x3c}
      dpe: {offset: 0x40}
      input_width: null
      input_height: null
      output_width: null
      output_height: null
      unicast: null
      tile_overlap: null

  l2:
    registers:
      control: {fields: {barrier_index: null}}
      source1_config: {fields: {mode: {evidence: observed, source: probes}}}
      source2_config: {fields: {mode: {evidence: observed, source: probes}}}
      source1_base: {offset: 0xc, fields: {address: {evidence: observed, source: probes}}}
      source1_channel_stride: {offset: 0x10, fields: {bytes: {evidence: observed, source: probes}}}
      source1_row_stride: {offset: 0x14, fields: {bytes: {evidence: observed, source: probes}}}
      source1_depth_stride: {offset: 0x18}
      source1_group_stride: {offset: 0x1c}
      source2_base: {offset: 0x20, fields: {address: {evidence: observed, source: probes}}}
      source2_channel_stride: {offset: 0x24, fields: {bytes: {evidence: observed, source: probes}}}
      source2_row_stride: {offset: 0x28, fields: {bytes: {evidence: observed, source: probes}}}
      source2_depth_stride: {offset: 0x2c}
      source2_group_stride: {offset: 0x30}
      destination_config: {offset: 0x34, fields: {mode: {evidence: observed, source: probes}}}
      destination_base: {offset: 0x38, fields: {address: {evidence: observed, source: probes}}}
      destination_channel_stride: {offset: 0x3c, fields: {bytes: {evidence: observed, source: probes}}}
      destination_row_stride: {offset: 0x40}
      destination_depth_stride: {offset: 0x44}
      destination_group_stride: {offset: 0x48}
      wrap: {offset: 0x4c}
      source1_wrap: {offset: 0x50}
      source2_wrap: {offset: 0x54}
      destination_wrap_index: {offset: 0x5c, fields: {start: null}}
      destination_wrap_start: {offset: 0x60, evidence: documented, source: h14_map, fields: {start: {bits: 15:0}}}
      index_config: null
      index_base: null
      index_channel_stride: null
      index_depth_stride: null
      index_group_stride: null
      destination2_base: null
      destination2_channel_stride: null
      destination2_row_stride: null
      destination2_depth_stride: null
      pe_index: null
      source1_address_wrap: null
      source2_address_wrap: null
      destination_address_wrap: null
      crop_offset: null

  pe:
    registers:
      config:
        fields:
          operation: {evidence: observed, source: probes}
          second_source: {evidence: observed, source: probes}

  ne:
    registers:
      weight_config:
        fields:
          sparse_binary: null
          sparse_block_size: null
          asymmetric_quantization: null
      config:
        fields:
          mode: {evidence: observed, source: probes}
          unit_kernel: {evidence: observed, source: probes}
          binary_point: {bits: 12:8, evidence: inferred, source: like_h13}
          activation: {evidence: observed, source: probes}
          pass_through: null
          max_pool: null
          double_int8: null
      quantization: null

  source_dma:
    registers:
      source1_config: {fields: {enable: {evidence: observed, source: probes}}}
      source2_config: {fields: {enable: {evidence: observed, source: probes}}}
      source1_base: {fields: {address: {evidence: observed, source: probes}}}
      source1_row_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source1_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source2_base: {fields: {address: {evidence: observed, source: probes}}}
      source2_row_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source2_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source1_compression: null
      source1_compressed_size: null
      source1_compressed_size_high: null
      source1_crop: null
      source2_compression: null
      source2_compressed_size: null
      source2_compressed_size_high: null
      source2_crop: null
      source1_dynamic_wrap: null
      source2_dynamic_wrap: null
      source1_dependency_offset: null
      source2_dependency_offset: null
      texture_config: null
      texture_index_order: null
      texture_source_order: null
      texture_background: null
      texture_extent1: null
      texture_extent2: null
      texture_extent3: null
      texture_batch_split1: null
      texture_crop_depth: null
      texture_batch_split2: null
      source1_ephemeral: null
      texture_crop_coefficient: null

  destination_dma:
    registers:
      destination_config:
        fields:
          enable: {evidence: observed, source: probes}
          user_tag: {evidence: observed, source: probes}
      destination_base: {fields: {address: {evidence: observed, source: probes}}}
      destination_row_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      destination_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}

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
      group_stride: null
      lane_group_stride: null

rules:
  pairs: {expect: {common.groups.multiply_pairs: 0}}
  channel_scales:
    effect: unknown
    doc: Where the scales lie, and what the shift does, is known only from H16 on
    when: {task.type: neural, ne.mode: [convolve, multiply, max]}
    expect: {ne.channel_scale: 0, ne.bias_shift: 0}
    evidence: observed
    source: probes
  table_layout:
    effect: assumed
    doc: The table is taken to be laid out as H13's and H16's are. No sample holds its bytes
    when: {task.type: neural, ne.activation: table}
    evidence: inferred
    source: from_h16
  packing:
    effect: assumed
    doc: The weights are taken to be packed as H16's are. Their sizes agree, but no sample holds their bytes
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0}
    evidence: inferred
    source: from_h16
