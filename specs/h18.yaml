# H18. The tile DMA registers and the table fetch have moved since H17, and the formats are encoded anew.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - L2, the PE's config and the tile DMA have H16's layout, with the tile DMA's addresses, strides and formats 8 bytes
#   higher. Shown by the probes.
# - The table is at 0x562c, 0x5630 and 0x5638. Shown by relocations.
# - A memory format is one field, in which 0x3211 is fp16, since the probes hold one value. Nothing places the registers
#   for compression and textures.
generation: h18
extends: h17
inherited: {evidence: inferred, source: from_h17}

sources:
  probes: compiler output for the H18 probes in joshuaswarren/mil-hwx-compiler
  structs: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/ane_hwx_regs.h
  h18_map: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h18_register_map.md
  from_h17: analogy with H17; the H18 probes agree wherever they write the register

grammar:
  evidence: observed
  source: probes

datapath:
  linux_hwx_tensors: {value: 0, evidence: documented, source: m4_checker, doc: The loader takes only H16 and H17}

enums:
  memory_format: {0: null, 1: null, 2: null, 3: null, 0x3211: fp16}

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
      formats:
        reset: 0x92
        fields:
          source1: {bits: 2:0, evidence: documented, source: structs}
          source2: {bits: 5:3, evidence: documented, source: structs}
          destination: {bits: 8:6, evidence: documented, source: structs}
      input_width: {fields: {width: {evidence: observed, source: probes}}}
      input_height: {fields: {height: {evidence: observed, source: probes}}}
      input_channels: {fields: {channels: {evidence: observed, source: probes}}}
      output_width: {fields: {width: {evidence: observed, source: probes}}}
      output_height: {fields: {height: {evidence: observed, source: probes}}}
      output_channels: {fields: {channels: {evidence: observed, source: probes}}}
      unicast: {fields: {unicast: {evidence: observed, source: probes}}}
      tile: {fields: {height: {evidence: observed, source: probes}}}
      tile_overlap: {fields: {reflect: {bits: 31, evidence: documented, source: h18_map}}}
      config:
        fields:
          type: {evidence: observed, source: probes}
          cores_log2: {evidence: observed, source: probes}
          ne_transposed: {evidence: observed, source: probes}
      lanes:
        fields:
          lanes_log2: {evidence: observed, source: probes}
          half_work_unit: {bits: 7:6, evidence: documented, source: structs}
      patch:
        fields:
          width_log2: {evidence: observed, source: probes}
          height_log2: {evidence: observed, source: probes}

  l2:
    registers:
      source1_config: {fields: {mode: {evidence: observed, source: probes}}}
      source2_config: {fields: {mode: {evidence: observed, source: probes}}}
      source1_base: {fields: {address: {evidence: observed, source: probes}}}
      source1_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source1_row_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source2_base: {fields: {address: {evidence: observed, source: probes}}}
      source2_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      source2_row_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      destination_config: {fields: {mode: {evidence: observed, source: probes}}}
      destination_base: {fields: {address: {evidence: observed, source: probes}}}
      destination_channel_stride: {fields: {bytes: {evidence: observed, source: probes}}}
      trace: {offset: 0xa8}

  pe:
    registers:
      config:
        fields:
          operation: {evidence: observed, source: probes}
          second_source: {evidence: observed, source: probes}
      trace: {offset: 0x3c, evidence: documented, source: h18_map, fields: {value: {bits: 31:0}}}
      extra_config: null

  ne:
    registers:
      weight_config:
        fields:
          weight_sparse_block_size: {bits: 24:21, evidence: documented, source: structs}
          input_sparse_block_size: {bits: 28:25, evidence: documented, source: structs}
          sparse_block_size: null
          asymmetric_quantization: null
      config:
        fields:
          mode: {evidence: observed, source: probes}
          unit_kernel: {evidence: observed, source: probes}
          activation: {evidence: observed, source: probes}
          small_source: {bits: 28:27, evidence: documented, source: structs}
      trace: {offset: 0x30, evidence: documented, source: h18_map, fields: {value: {bits: 31:0}}}
      extra_config: null

  source_dma:
    registers:
      source1_config:
        doc: null
        fields:
          enable: {evidence: observed, source: probes}
          data_set: null
      source2_config:
        doc: null
        fields:
          enable: {evidence: observed, source: probes}
          data_set: null
      source1_data_set: {offset: 0x10, evidence: inferred, source: probes, doc: Relocated as the config word is on H17, fields: {data_set: {bits: 31:0}}}
      source2_data_set: {offset: 0x14, evidence: inferred, source: probes, doc: Relocated as the config word is on H17, fields: {data_set: {bits: 31:0}}}
      source1_base: {offset: 0x18, fields: {address: {evidence: observed, source: probes}}}
      source1_base_high: {offset: 0x1c}
      source1_row_stride: {offset: 0x20, fields: {bytes: {evidence: observed, source: probes}}}
      source1_channel_stride: {offset: 0x24, fields: {bytes: {evidence: observed, source: probes}}}
      source1_depth_stride: {offset: 0x28}
      source1_group_stride: {offset: 0x2c}
      source2_base: {offset: 0x30, fields: {address: {evidence: observed, source: probes}}}
      source2_base_high: {offset: 0x34}
      source2_row_stride: {offset: 0x38, fields: {bytes: {evidence: observed, source: probes}}}
      source2_channel_stride: {offset: 0x3c, fields: {bytes: {evidence: observed, source: probes}}}
      source2_depth_stride: {offset: 0x40}
      source2_group_stride: {offset: 0x44}
      source1_metadata_base: {offset: 0x48}
      source1_metadata_base_high: {offset: 0x4c}
      source2_metadata_base: {offset: 0x50}
      source2_metadata_base_high: {offset: 0x54}
      source1_metadata_config: {offset: 0x58}
      source1_metadata_size: {offset: 0x60}
      source2_metadata_config: {offset: 0x64}
      source2_metadata_size: {offset: 0x6c}
      source1_format:
        offset: 0x70
        reset: null
        fields:
          memory_format: {bits: 15:0, evidence: inferred, source: probes, doc: "The probes hold one value, so its parts are not told apart"}
          mode: null
          truncate: null
          shift: null
          channel_offset: null
          interleave: null
          component_vector: null
      source2_format:
        offset: 0x74
        reset: null
        fields:
          memory_format: {bits: 15:0, evidence: inferred, source: probes, doc: "The probes hold one value, so its parts are not told apart"}
          mode: null
          truncate: null
          shift: null
          channel_offset: null
          interleave: null
          component_vector: null
      trace: {offset: 0x114}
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
        doc: null
        fields:
          enable: {evidence: observed, source: probes}
          user_tag: {evidence: observed, source: probes}
          data_set: null
      destination_data_set: {offset: 0x8, evidence: inferred, source: probes, doc: Relocated as the config word is on H17, fields: {data_set: {bits: 31:0}}}
      destination_base: {offset: 0x10, fields: {address: {evidence: observed, source: probes}}}
      destination_base_high: {offset: 0x14}
      destination_row_stride: {offset: 0x18, fields: {bytes: {evidence: observed, source: probes}}}
      destination_channel_stride: {offset: 0x1c, fields: {bytes: {evidence: observed, source: probes}}}
      destination_depth_stride: {offset: 0x20}
      destination_group_stride: {offset: 0x24}
      internal_config: {offset: 0x28}
      metadata_base: {offset: 0x30}
      metadata_base_high: {offset: 0x34}
      metadata_config: {offset: 0x38}
      destination_format:
        offset: 0x40
        reset: null
        fields:
          memory_format: {bits: 15:0, evidence: inferred, source: probes, doc: "The probes hold one value, so its parts are not told apart"}
          mode: null
          truncate: null
          shift: null
          channel_offset: null
          zero_pad_first: null
          zero_pad_last: null
          interleave: null
          component_vector: null
      destination_user_tag: {offset: 0x68}
      compression: null
      compressed_size: null
      compressed_size_high: null
      pixel_offset: null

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
      table_config: {offset: 0x12c, fields: {enable: {evidence: observed, source: probes}}}
      table_size: {offset: 0x130, fields: {bytes: {evidence: observed, source: probes}}}
      table_base: {offset: 0x138, fields: {address: {evidence: observed, source: probes}}}
      table_base_high: {offset: 0x13c}
      table_user_tag: {offset: 0x148, evidence: documented, source: h18_map, fields: {value: {bits: 31:0}}}
      bias_size: null
      bias_base: null
      bias_base_high: null
      channel_scale_config: null
      channel_scale_size: null
      channel_scale_base: null
      channel_scale_base_high: null
      palette_config: null
      palette_size: null
      palette_base: null
      palette_base_high: null
      user_tag: null

rules:
  packing:
    effect: assumed
    doc: The weights are taken to be packed as H16's are. Only dense ones have been held against the compiler's bytes
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0}
    expect: {weights.sparse: 0, weights.palettized: 0}
    evidence: inferred
    source: from_h17
