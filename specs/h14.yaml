# H14: the M2 family.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - The formats, source 2's mode and L2's interleave are as h13.yaml says.
# - 0x910 holds a clamp's limits, not zero points. Shown by hard swish.
# - L2 has no config word for source 2, so all from 0x508 is a word lower. The map's layout is H15's. Bases and strides
#   then match H13's for the same probe.
# - 0x30 and 0x34 are the patch size and the PE's operands, not tile overlap and NE config. The 3-D kernel has H16's
#   layout. Both then match H13's values.
# - 0x1908 is the weights' base, not prefetch, and the table is at 0x19e4, 0x1a00 and 0x1a14. Shown by relocations and
#   by the sigmoid.
generation: h14

sources:
  networks: compiler output for whole networks and their layers, in joshuaswarren/mil-hwx-compiler and aurora-silicon's fork
  load_grammar: aurora-silicon/mil-hwx-compiler at 31a4035eba, docs/ane/h16g-resnet50-load-grammar.md
  guide_21: sbryngelson/ane-guide at 9eb1afe95c, chapter 21
  probes: compiler output for the H14 probes in joshuaswarren/mil-hwx-compiler
  like_h13: analogy with H13, as in its compiler output and tinygrad/tinygrad at 9c6e507518, extra/accel/ane/lib/aneregs.json
  like_h16: analogy with H16, as in freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h16_register_map.md
  like_table: analogy with the table's registers, which the probes write
  h14_map: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h14_register_map.md
  m2_library: joshuaswarren/omarchy-ane at 095e981bb3, libane/ane_m2.c, and the packages that it loads
  m2_driver: joshuaswarren/omarchy-ane at e312da1344, ane/t6021/ane_t6021.h
  m2_notes: the lab notes on the M2 Max's firmware in joshuaswarren/omarchy-ane and joshuaswarren/ane-linux-experiments

grammar:
  evidence: observed
  source: probes
  header_words: 8
  extra_header_word: {word: 7, bits: 1:0}   # no probe has one, and bit 1 alone may be the flag
  alignment: 16
  task_size: {word: 0, bits: 26:16}
  records:
    dense:
      when: {bits: 31, value: 0}
      address: {bits: 14:0, scale: 4}
      count: {bits: 20:15, bias: 1}
      relocated: {bits: 29}
      slot: {bits: 28:23}
    scatter:
      when: {bits: 31, value: 1}
      address: {bits: 14:0, scale: 4}
      mask: {bits: 30:15}

datapath:
  linux_package: {value: 2, evidence: observed, source: m2_library}
  sparse_mask_bytes: {value: 2, evidence: observed, source: networks}
  sparse_lanes: {value: 2, evidence: inferred, source: like_h16}

enums:
  format: {0: uint8, 1: int8, 2: fp16}
  memory_format: {0: uint8, 1: int8, 2: fp16, 3: fp32}
  task_type: {0: neural, 1: pool, 2: unary, 3: binary, 4: affine, 5: reduce, 6: reduce_binary}
  l2_mode: {0: resident, 1: kept, 2: staged, 3: chained}
  element_size: {0: one_byte, 1: two_bytes, 3: four_bytes}
  padding_mode: {0: zero, 1: lowest, 2: edge}
  ne_mode: {0: convolve, 2: multiply, 3: max, 4: bypass}
  ne_activation: {0: none, 1: relu, 2: table}
  pool_mode: {0: sum, 1: average, 2: max, 3: min}
  pe_operation: {0: add, 1: multiply, 2: max, 3: min, 4: square_of_sum}
  pe_condition: {0: none, 1: abs}
  pe_activation: {0: none, 1: reciprocal, 2: rsqrt, 3: sqrt}
  first_source: {0: plain, 1: negated}
  second_source: {0: none, 2: plain, 3: negated}

header:
  evidence: documented
  source: h14_map
  registers:
    task:
      offset: 0x0
      evidence: observed
      source: probes
      fields:
        id: {bits: 15:0, role: task.id}
        size: {bits: 26:16, doc: "Words, with the header"}
    timing: {offset: 0x4, fields: {cycles: {bits: 16:0, doc: The compiler's estimate}}}
    log_events: {offset: 0x8, fields: {mask: {bits: 23:0}}}
    exceptions: {offset: 0xc, fields: {mask: {bits: 23:0}}}
    debug_log_events: {offset: 0x10, fields: {mask: {bits: 23:0}}}
    debug_exceptions: {offset: 0x14, fields: {mask: {bits: 23:0}}}
    live_outs: {offset: 0x18, fields: {mask: {bits: 31:0}}}
    control:
      offset: 0x1c
      fields:
        tsr: {bits: 0, doc: The map does not expand the name}
        has_dependency: {bits: 1, doc: TDE}
        enabled_cores: {bits: 18:16, doc: "ENE. One more than cores_log2, or 0 without the NE"}
    dependency: {offset: 0x20, doc: The optional last word, fields: {task_id: {bits: 15:0}}}

blocks:
  common:
    base: 0x0
    evidence: observed
    source: probes
    registers:
      input_size:
        offset: 0x0
        reset: 0x1000100
        fields:
          width: {bits: 14:0, role: input.width}
          height: {bits: 30:16, role: input.height}
      input_depth: {offset: 0x4, reset: 1, evidence: documented, source: h14_map, fields: {depth: {bits: 14:0, role: input.depth}}}
      formats:
        offset: 0x8
        reset: 0x2a
        evidence: documented
        source: h14_map
        fields:
          source1: {bits: 1:0, enum: format, role: source1.format}
          source2: {bits: 3:2, enum: format, role: source2.format}
          destination: {bits: 5:4, enum: format, role: destination.format}
      input_channels: {offset: 0xc, reset: 0x10, doc: Per group, fields: {channels: {bits: 16:0, role: input.channels}}}
      output_channels: {offset: 0x10, reset: 0x10, doc: Per group, fields: {channels: {bits: 16:0, role: output.channels}}}
      output_size:
        offset: 0x14
        reset: 0x1000100
        fields:
          width: {bits: 14:0, role: output.width}
          height: {bits: 30:16, role: output.height}
      output_depth: {offset: 0x18, reset: 1, evidence: documented, source: h14_map, fields: {depth: {bits: 14:0, role: output.depth}}}
      lanes: {offset: 0x1c, reset: 3, doc: Only tasks that use the NE write it, fields: {lanes_log2: {bits: 2:0, role: task.lanes_log2, doc: OCGSize}}}
      kernel:
        offset: 0x20
        reset: 0x5000a041
        fields:
          width: {bits: 5:0, role: kernel.width}
          height: {bits: 11:6, role: kernel.height}
          stride_x: {bits: 14:13, role: kernel.stride_x}
          stride_y: {bits: 16:15, role: kernel.stride_y}
          pad_left: {bits: 21:17, role: kernel.pad_left}
          pad_top: {bits: 26:22, role: kernel.pad_top}
          upsample_x: {bits: 29:28, role: kernel.upsample_x, evidence: documented, source: h14_map, doc: Ox}
          upsample_y: {bits: 31:30, role: kernel.upsample_y, evidence: documented, source: h14_map, doc: Oy}
      kernel_3d:
        offset: 0x24
        reset: 0x2041
        evidence: inferred
        source: like_h16
        fields:
          depth: {bits: 4:0, role: kernel.depth}
          stride_z: {bits: 7:6}
          pad_front: {bits: 11:8}
          upsample_z: {bits: 14:13}
      groups:
        offset: 0x28
        reset: 0x10001
        fields:
          count: {bits: 12:0, role: groups.count}
          unicast: {bits: 14, role: groups.unicast, doc: Each output channel reads its own run of input channels}
          multiply_pairs: {bits: 15, evidence: documented, source: h14_map, doc: ElemMultMode}
          unicast_inputs: {bits: 31:16, role: groups.unicast_inputs, evidence: documented, source: h14_map}
      tile: {offset: 0x2c, fields: {height: {bits: 14:0, role: task.tile_height}}}
      patch:
        offset: 0x30
        reset: 0
        doc: The piece of a plane that the PE takes at a time
        fields:
          width_log2: {bits: 3:0}
          height_log2: {bits: 8:4}
      pe_operands:
        offset: 0x34
        reset: 0
        evidence: inferred
        source: like_h16
        fields:
          source1_broadcast_width: {bits: 0, role: source1.broadcast_width}
          source1_broadcast_height: {bits: 1, role: source1.broadcast_height}
          source1_broadcast_depth: {bits: 2, role: source1.broadcast_depth}
          source1_broadcast_channels: {bits: 3, role: source1.broadcast_channels}
          source2_broadcast_width: {bits: 4, role: source2.broadcast_width}
          source2_broadcast_height: {bits: 5, role: source2.broadcast_height}
          source2_broadcast_depth: {bits: 6, role: source2.broadcast_depth}
          source2_broadcast_channels: {bits: 7, role: source2.broadcast_channels}
          source1_transposed: {bits: 8, role: source1.transposed}
          source2_transposed: {bits: 9, role: source2.transposed}
          destination_transposed: {bits: 10, role: destination.transposed}
      config:
        offset: 0x38
        reset: 1
        evidence: documented
        source: h14_map
        fields:
          small_source: {bits: 3:2}
          type: {bits: 7:4, enum: task_type, role: task.type, evidence: observed, source: probes}
          shape_preferred: {bits: 10:8, doc: ShPref}
          shape_min: {bits: 14:12}
          shape_max: {bits: 18:16}
          cores_log2: {bits: 21:19, role: task.cores_log2, evidence: observed, source: probes, doc: ActiveNE}
          context_switch_in: {bits: 22, evidence: inferred, source: like_h13}
          context_switch_out: {bits: 24, evidence: inferred, source: like_h13}
          double_buffer_accumulator: {bits: 26, evidence: inferred, source: like_h13}
          ne_transposed: {bits: 28, role: ne.transposed, evidence: observed, source: probes}
          fill_lower_cores: {bits: 29, role: task.fill_lower_cores, evidence: observed, source: networks}
      task_info:
        offset: 0x3c
        evidence: documented
        source: h14_map
        fields:
          task_id: {bits: 15:0}
          queue: {bits: 19:16}
          network_id: {bits: 31:20}
      dpe: {offset: 0x40, evidence: documented, source: h14_map, fields: {category: {bits: 3:0}}}

  l2:
    base: 0x500
    evidence: documented
    source: h14_map
    registers:
      control:
        offset: 0x0
        reset: 0
        fields:
          source1_relu: {bits: 0, role: source1.relu}
          padding_mode: {bits: 3:2, enum: padding_mode, role: kernel.padding_mode, doc: "Tasks that take a maximum have 1, and bilinear upsampling on H14 has 2"}
          source2_relu: {bits: 4, role: source2.relu}
          barrier: {bits: 16}
      source1_config:
        offset: 0x4
        reset: 0x100
        doc: Both sources share it
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: source1.l2_mode, evidence: observed, source: probes}
          dependent: {bits: 3:2}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size}
          interleave: {bits: 11:8, role: source1.l2_interleave}
          component_vector: {bits: 15:12, evidence: inferred, source: like_h13}
          channel_offset: {bits: 18:16, evidence: inferred, source: like_h13}
          alias_pe_source: {bits: 20, evidence: inferred, source: like_h13}
          alias_pe_result: {bits: 22, evidence: inferred, source: like_h13}
          source2_direct: {bits: 23, role: source2.l2_direct, evidence: observed, source: networks, doc: With the next bit it is source 2's mode}
          source2_dma: {bits: 24, role: source2.dma, evidence: observed, source: probes}
          compression: {bits: 26:25, evidence: observed, source: networks, doc: "The map's name. Programs use it as source 2's `dependent`"}
      source1_base: {offset: 0x8, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: source1.l2_base}}}
      source1_channel_stride: {offset: 0xc, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_channel_stride}}}
      source1_row_stride: {offset: 0x10, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_row_stride}}}
      source1_depth_stride: {offset: 0x14, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_depth_stride}}}
      source1_group_stride: {offset: 0x18, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_group_stride}}}
      source2_base: {offset: 0x1c, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: source2.l2_base}}}
      source2_channel_stride: {offset: 0x20, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_channel_stride}}}
      source2_row_stride: {offset: 0x24, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_row_stride}}}
      source2_depth_stride: {offset: 0x28, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_depth_stride}}}
      source2_group_stride: {offset: 0x2c, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_group_stride}}}
      destination_config:
        offset: 0x30
        reset: 0x100
        evidence: inferred
        source: like_h13
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: destination.l2_mode, evidence: observed, source: probes}
          buffer_mode: {bits: 3}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size, evidence: documented, source: h14_map}
          interleave: {bits: 11:8, evidence: documented, source: h14_map, role: destination.l2_interleave}
          component_vector: {bits: 15:12}
          channel_offset: {bits: 18:16}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
          compression: {bits: 26:25, evidence: documented, source: h14_map}
      destination_base: {offset: 0x34, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: destination.l2_base}}}
      destination_channel_stride:
        offset: 0x38
        evidence: observed
        source: probes
        fields:
          bytes: {bits: 20:4, scale: 16, role: destination.l2_channel_stride}
      destination_row_stride: {offset: 0x3c, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_row_stride}}}
      destination_depth_stride: {offset: 0x40, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_depth_stride}}}
      destination_group_stride: {offset: 0x44, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_group_stride}}}
      wrap:
        offset: 0x48
        evidence: inferred
        source: like_h16
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      source1_wrap:
        offset: 0x4c
        evidence: inferred
        source: like_h16
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      source2_wrap:
        offset: 0x50
        evidence: inferred
        source: like_h16
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      destination_wrap_index: {offset: 0x58, evidence: inferred, source: like_h16, fields: {index: {bits: 15:0}}}
      destination_wrap_start: {offset: 0x5c, evidence: inferred, source: like_h16, fields: {start: {bits: 15:0}}}

  pe:
    base: 0x900
    evidence: documented
    source: h14_map
    registers:
      config:
        offset: 0x0
        reset: 0
        evidence: inferred
        source: like_h13
        fields:
          pool_mode: {bits: 1:0, enum: pool_mode, role: pe.pool_mode, evidence: documented, source: h14_map, doc: How a reduction combines values}
          operation: {bits: 4:2, enum: pe_operation, role: pe.operation, evidence: observed, source: probes}
          relu: {bits: 5, role: pe.clamp, evidence: observed, source: networks, doc: The limits are in `quantization`}
          condition: {bits: 6, enum: pe_condition, role: pe.condition}
          activation: {bits: 13:12, enum: pe_activation, role: pe.activation, evidence: documented, source: h14_map}
          first_source: {bits: 16, enum: first_source, role: pe.first_source}
          second_source: {bits: 19:18, enum: second_source, role: pe.second_source, evidence: observed, source: probes}
      bias_scale:
        offset: 0x4
        reset: 0x3c000000
        fields:
          bias: {bits: 15:0, type: fp16, role: pe.bias}
          scale: {bits: 31:16, type: fp16, role: pe.scale}
      pre_scale:
        offset: 0x8
        reset: 0x3c000000
        fields:
          epsilon: {bits: 15:0, type: fp16, role: pe.epsilon, evidence: inferred, source: like_h13}
          pre_scale: {bits: 31:16, type: fp16, role: pe.pre_scale, doc: "Multiplies source 2, or a lone source"}
      final_scale: {offset: 0xc, reset: 0x3f800000, fields: {final_scale: {bits: 31:0, type: fp32, role: pe.final_scale}}}
      quantization:
        offset: 0x10
        reset: 0x7c000000
        doc: The map gives it this name, but programs put a clamp's limits here. Unwritten, they are taken for a ReLU's
        fields:
          clamp_low: {bits: 15:0, type: fp16, role: pe.clamp_low, evidence: inferred, source: networks}
          clamp_high: {bits: 31:16, type: fp16, role: pe.clamp_high, evidence: observed, source: networks}

  ne:
    base: 0xd00
    evidence: documented
    source: h14_map
    registers:
      weight_config:
        offset: 0x0
        reset: 0x82
        fields:
          format: {bits: 1:0, enum: format, role: weights.format}
          palettized: {bits: 2, role: weights.palettized}
          palette_bits: {bits: 7:4, role: weights.palette_bits}
          sparse: {bits: 8, role: weights.sparse, evidence: observed, source: probes}
          reuse_across_groups: {bits: 10, role: weights.shared}
          run_time: {bits: 16, role: weights.run_time, evidence: inferred, source: like_h13, doc: The H16 map calls it alignment. Tasks that fetch a table and no weights set it too}
      config:
        offset: 0x4
        reset: 0x100000
        fields:
          mode: {bits: 2:0, enum: ne_mode, role: ne.mode, evidence: observed, source: probes}
          unit_kernel: {bits: 3, role: ne.unit_kernel, evidence: observed, source: probes, doc: KernelMode}
          bias: {bits: 4, role: ne.bias}
          matrix_bias: {bits: 6}
          binary_point: {bits: 12:8, type: signed, role: ne.binary_point, doc: "-4 for fp16"}
          channel_scale: {bits: 14, role: ne.channel_scale, doc: PostScaleMode}
          activation: {bits: 17:16, enum: ne_activation, role: ne.activation, evidence: observed, source: probes}
          argument_select: {bits: 23:20, evidence: inferred, source: like_h16, doc: The compiler writes 1}
      matrix_bias: {offset: 0x8, fields: {value: {bits: 15:0}}}
      accumulator_bias:
        offset: 0xc
        reset: 0
        fields:
          value: {bits: 15:0, type: fp16, role: ne.accumulator_bias}
          shift: {bits: 20:16}
      post_scale:
        offset: 0x10
        reset: 0
        fields:
          value: {bits: 15:0, type: fp16, role: ne.post_scale}
          right_shift: {bits: 20:16, role: ne.post_shift}

  source_dma:
    base: 0x1100
    evidence: documented
    source: h14_map
    registers:
      source1_config:
        offset: 0x0
        reset: 0
        fields:
          enable: {bits: 0, role: source1.dma, evidence: observed, source: probes}
          crh: {bits: 3:2}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          dependency_mode: {bits: 31:28}
      source2_config:
        offset: 0x4
        fields:
          enable: {bits: 0, doc: "Clear in the probes: l2.source1_config.source2_dma starts the fetch"}
          crh: {bits: 3:2}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          dependency_mode: {bits: 31:28}
      source1_options:
        offset: 0x8
        fields:
          cache_hint_reuse: {bits: 3:0}
          cache_hint_no_reuse: {bits: 7:4}
      source2_options:
        offset: 0xc
        fields:
          cache_hint_reuse: {bits: 3:0}
          cache_hint_no_reuse: {bits: 7:4}
      source1_base: {offset: 0x10, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: source1.base}}}
      source1_base_high: {offset: 0x14, reset: 0, fields: {address: {bits: 9:0}}}
      source1_row_stride: {offset: 0x18, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.row_stride}}}
      source1_channel_stride: {offset: 0x1c, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.channel_stride}}}
      source1_depth_stride: {offset: 0x20, fields: {bytes: {bits: 31:6, scale: 64, role: source1.depth_stride}}}
      source1_group_stride: {offset: 0x24, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.group_stride}}}
      source2_base: {offset: 0x28, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: source2.base}}}
      source2_base_high: {offset: 0x2c, reset: 0, fields: {address: {bits: 9:0}}}
      source2_row_stride: {offset: 0x30, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.row_stride}}}
      source2_channel_stride: {offset: 0x34, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.channel_stride}}}
      source2_depth_stride: {offset: 0x38, fields: {bytes: {bits: 31:6, scale: 64, role: source2.depth_stride}}}
      source2_group_stride: {offset: 0x3c, fields: {bytes: {bits: 31:6, scale: 64, role: source2.group_stride}}}
      source1_format:
        offset: 0x50
        reset: 0x1000000
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 7:4}
          shift: {bits: 11:8}
          memory_format: {bits: 13:12, enum: memory_format, role: source1.memory_format}
          channel_offset: {bits: 18:16}
          interleave: {bits: 27:24, role: source1.interleave}
          component_vector: {bits: 31:28}
      source2_format:
        offset: 0x54
        reset: 0x1000000
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 7:4}
          shift: {bits: 11:8}
          memory_format: {bits: 13:12, enum: memory_format, role: source2.memory_format}
          channel_offset: {bits: 18:16}
          interleave: {bits: 27:24, role: source2.interleave}
          component_vector: {bits: 31:28}
      pixel_offset: {offset: 0x68, count: 4, fields: {pixels: {bits: 15:0}}}

  destination_dma:
    base: 0x1500
    evidence: documented
    source: h14_map
    registers:
      destination_config:
        offset: 0x0
        reset: 0
        fields:
          enable: {bits: 0, role: destination.dma, evidence: observed, source: probes}
          crh: {bits: 3:2}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16, evidence: observed, source: probes, doc: The task's id}
          buffer_mode: {bits: 24, doc: L2BfrMode}
          bypass_end_of_write: {bits: 25, doc: BypassEOW}
      destination_base: {offset: 0x8, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: destination.base}}}
      destination_base_high: {offset: 0xc, reset: 0, fields: {address: {bits: 9:0}}}
      destination_row_stride: {offset: 0x10, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.row_stride}}}
      destination_channel_stride: {offset: 0x14, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.channel_stride}}}
      destination_depth_stride: {offset: 0x18, fields: {bytes: {bits: 31:6, scale: 64, role: destination.depth_stride}}}
      destination_group_stride: {offset: 0x1c, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.group_stride}}}
      destination_format:
        offset: 0x20
        reset: 0x1000000
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 7:4}
          shift: {bits: 11:8}
          memory_format: {bits: 13:12, enum: memory_format, role: destination.memory_format}
          channel_offset: {bits: 18:16}
          zero_pad_last: {bits: 20}
          zero_pad_first: {bits: 21}
          component_fill: {bits: 22}
          interleave: {bits: 27:24, role: destination.interleave, evidence: inferred, source: like_h13}
          component_vector: {bits: 31:28}

  kernel_dma:
    base: 0x1900
    evidence: observed
    source: probes
    registers:
      config:
        offset: 0x0
        reset: 0
        fields:
          reuse_across_groups: {bits: 4, evidence: documented, source: h14_map}
          sparse: {bits: 5}
          enable: {bits: 6}
          last_task: {bits: 7, doc: Set in the last task of each probe and in no other}
          fetches: {bits: 9, evidence: observed, source: networks, doc: Set wherever weights are fetched}
          kernel_id: {bits: 23:16, doc: "The task's id plus one, where it fetches anything"}
      channel_size: {offset: 0x4, evidence: documented, source: h14_map, doc: AlignedCoeffSizePerCh, fields: {size: {bits: 27:0}}}
      weight_base: {offset: 0x8, reset: 0, fields: {address: {bits: 31:6, scale: 64, role: weights.base}}}
      weight_base_high: {offset: 0xc, reset: 0, evidence: inferred, source: probes, fields: {address: {bits: 31:0}}}
      group_stride: {offset: 0x10, evidence: observed, source: networks, fields: {bytes: {bits: 31:6, scale: 64, role: weights.group_stride}}}
      lane_group_stride: {offset: 0x14, evidence: observed, source: networks, fields: {bytes: {bits: 31:6, scale: 64, role: weights.round_stride}}}
      weight_config:
        offset: 0x18
        count: 16
        reset: 0x20
        fields:
          enable: {bits: 0, role: weights.enable}
          cache_hint: {bits: 7:4, evidence: documented, source: h14_map}
          data_set: {bits: 15:8, evidence: documented, source: h14_map}
          user_tag: {bits: 23:16, doc: The task's id}
      weight_offset: {offset: 0x58, count: 16, reset: 0, doc: From weight_base, fields: {bytes: {bits: 31:6, scale: 64, role: weights.offset}}}
      weight_size: {offset: 0x98, count: 16, reset: 0x40, fields: {bytes: {bits: 31:6, scale: 64, role: weights.size}}}
      bias_config:
        offset: 0xd8
        evidence: documented
        source: h14_map
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      channel_scale_config:
        offset: 0xdc
        evidence: inferred
        source: like_table
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      palette_config:
        offset: 0xe0
        evidence: inferred
        source: like_table
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      table_config:
        offset: 0xe4
        reset: 0x20
        evidence: inferred
        source: like_h16
        fields:
          enable: {bits: 0, role: table.enable, evidence: observed, source: probes}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      table_base:
        offset: 0x100
        reset: 0
        doc: "The word at 0x19f4 is relocated with it, for a reason that is not known"
        fields:
          address: {bits: 31:6, scale: 64, role: table.base}
      table_base_high: {offset: 0x104, reset: 0, evidence: inferred, source: probes, fields: {address: {bits: 31:0}}}
      bias_size: {offset: 0x108, evidence: inferred, source: like_table, fields: {bytes: {bits: 31:6, scale: 64}}}
      channel_scale_size: {offset: 0x10c, evidence: inferred, source: like_table, fields: {bytes: {bits: 31:6, scale: 64}}}
      palette_size: {offset: 0x110, evidence: inferred, source: like_table, fields: {bytes: {bits: 31:6, scale: 64}}}
      table_size: {offset: 0x114, reset: 0x40, fields: {bytes: {bits: 31:6, scale: 64, role: table.size}}}

# Offsets are from the engine's base, which is 0x2_85c0_0000 on the M2 Max.
mmio:
  task_manager:
    base: 0x20400
    evidence: documented
    source: m2_notes
    registers:
      record_low: {offset: 0x0, doc: "The address of the request's record, whose layout is not known"}
      record_high: {offset: 0x4}
      address_low: {offset: 0x8, doc: The address of the tasks}
      address_high: {offset: 0xc}
      flags: {offset: 0x10, doc: The firmware writes 0x97; its meaning is unknown}
      size: {offset: 0x14, doc: "Of all the tasks, in words"}
      push: {offset: 0x18, fields: {queue: {bits: 2:0}}}
      queue_enable: {offset: 0x20, fields: {enable: {bits: 13}}}
      event_count: {offset: 0x28, fields: {count: {bits: 6:0}}}
      event_info: {offset: 0x2c, fields: {sequence: {bits: 23:16}, type: {bits: 31:24, doc: 5 when a request has finished}}}
      event_pop: {offset: 0x30}
      abort: {offset: 0x110}
  task_queue:
    base: 0x20800
    count: 8
    stride: 0x2c
    evidence: documented
    source: m2_notes
    registers:
      config: {offset: 0x0, doc: The firmware writes 0x201}
      doorbell: {offset: 0x18, fields: {task_count: {bits: 15:0}, sequence: {bits: 23:16}, start: {bits: 31}}}

commands:
  selene:
    evidence: documented
    source: m2_driver
    doc: The commands that a Linux driver for the M2 Max names
    ids:
      0x0: CSNE_CMD_START
      0x1: CSNE_CMD_STOP
      0x5: CSNE_CMD_REG_FILE_LOAD
      0x6: CSNE_CMD_BUILDINFO
      0x10: CSNE_CMD_BOOT
      0x11: CSNE_CMD_PING
      0x13: CSNE_CMD_POWER_DEVICE_ON
      0x15: CSNE_CMD_IPC_ENDPOINT_SET
      0x16: CSNE_CMD_IPC_ENDPOINT_UNSET
      0x204: CSNE_CMD_PROCEDURE_CALL
      0x404: CSNE_CMD_INFERENCE_CALL
      0x7000: CSNE_CMD_BACK_CHANNEL_RPC

# What hangs the chip, and the values beyond which no sample shows what a task does.
rules:
  fetch_without_wait:
    effect: fails
    doc: Apple's compiler always waits, and an M1 Pro read stale data without
    check: fetch_without_wait
    reads:
      source1: source_dma.source1_config.dependency_mode
      source2: source_dma.source2_config.dependency_mode
    evidence: observed
    source: networks
  weights_without_wait:
    effect: fails
    doc: The header must name the task that writes the weights, or a later one
    check: weights_without_wait
    reads: {waits: header.control.has_dependency, task: header.dependency.task_id, id: task.id}
    evidence: observed
    source: networks
  l2_without_wait:
    effect: fails
    doc: A source follows the NE (1) or the PE (2) as it writes, or waits until that engine has finished
    check: l2_without_wait
    reads:
      source1_follows: l2.source1_config.dependent
      source1_ne: l2.source1_config.alias_ne_result
      source1_pe: l2.source1_config.alias_pe_result
      source2_follows: l2.source1_config.compression
    evidence: observed
    source: networks
  never_written:
    effect: fails
    doc: An M4 hung on a read of scratch that nothing wrote
    check: never_written
    evidence: inferred
    source: load_grammar
  broken_chain: {effect: fails, check: broken_chain, evidence: observed, source: networks}
  overwritten: {effect: fails, check: overwritten, evidence: observed, source: networks}
  result_lost: {effect: fails, check: result_lost, evidence: observed, source: networks}
  own_operands_overlap: {effect: fails, check: own_operands_overlap, evidence: observed, source: networks}
  result_overlaps_itself: {effect: fails, check: result_overlaps_itself, evidence: observed, source: networks}
  larger_than_l2: {effect: fails, check: larger_than_l2, limits: {bytes: 0x200000}, evidence: documented, source: guide_21}
  core_overfull:
    effect: fails
    doc: Weights stream through only where the output is so small that each is needed once
    check: core_overfull
    limits: {bytes: 0x10000, pixels: 128}
    evidence: documented
    source: [guide_21, networks]
  no_tile:
    effect: hangs
    when: {task.tile_height: 0}
    evidence: inferred
    source: like_h13
  source_never_arrives:
    effect: hangs
    when: {source1.dma: 0}
    expect: {source1.l2_mode: [resident, chained]}
    evidence: inferred
    source: like_h13
  result_never_leaves:
    effect: hangs
    when: {destination.dma: 1}
    expect: {destination.l2_mode: [staged, kept]}
    evidence: inferred
    source: like_h13
  source_fetched_in_vain:
    effect: unknown
    when: {task.type: neural, source1.dma: 1}
    expect: {source1.l2_mode: [staged, kept]}
    evidence: observed
    source: probes
  result_staged_in_vain:
    effect: unknown
    when: {destination.dma: 0}
    expect: {destination.l2_mode: [resident, chained]}
    evidence: observed
    source: probes
  any_task:
    effect: unknown
    expect:
      l2.source1_config.channel_offset: 0
      l2.source1_config.component_vector: 0
      l2.destination_config.channel_offset: 0
      l2.destination_config.component_vector: 0
      l2.destination_config.compression: 0
    evidence: observed
    source: probes
  source1_dma:
    effect: unknown
    when: {source1.l2_mode: [staged, kept]}
    expect:
      source_dma.source1_format.shift: 0
      source_dma.source1_format.channel_offset: 0
      source_dma.source1_format.component_vector: 0
      source_dma.source1_base_high: 0
      source_dma.pixel_offset: 0
    evidence: observed
    source: probes
  source2_dma:
    effect: unknown
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 1, source2.l2_direct: 0}
    expect:
      source_dma.source2_format.mode: 1
      source_dma.source2_format.truncate: 3
      source_dma.source2_format.shift: 0
      source_dma.source2_format.channel_offset: 0
      source_dma.source2_format.component_vector: 0
      source_dma.source2_base_high: 0
    evidence: observed
    source: probes
  source2_kept:
    effect: unknown
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 0, source2.l2_direct: 1}
    expect:
      source_dma.source2_format.mode: 1
      source_dma.source2_format.truncate: 3
      source_dma.source2_format.shift: 0
      source_dma.source2_format.channel_offset: 0
      source_dma.source2_format.component_vector: 0
      source_dma.source2_base_high: 0
    evidence: observed
    source: probes
  destination_dma:
    effect: unknown
    when: {destination.dma: 1}
    expect:
      destination_dma.destination_format.shift: 0
      destination_dma.destination_format.channel_offset: 0
      destination_dma.destination_format.component_vector: 0
      destination_dma.destination_base_high: 0
    evidence: observed
    source: probes
  source_in_a_ring:
    effect: unknown
    when: {source1.l2_mode: resident}
    expect: {l2.source1_wrap: 0}
    evidence: observed
    source: probes
  result_in_a_ring:
    effect: unknown
    when: {destination.l2_mode: resident}
    expect: {l2.destination_wrap_index: 0}
    evidence: observed
    source: probes
  planar_engine:
    effect: unknown
    when: {task.type: [unary, binary, affine, reduce, reduce_binary]}
    expect: {kernel.width: 1, kernel.height: 1, pe.config.other: 0}
    evidence: observed
    source: probes
  neural_cores:
    effect: unknown
    when: {task.type: neural}
    expect:
      ne.binary_point: [-4, 0]
      common.kernel_3d.stride_z: [0, 1]
      common.kernel_3d.pad_front: 0
      common.kernel_3d.upsample_z: [0, 1]
      ne.config.matrix_bias: 0
      ne.config.other: [0, 0x40000]
      kernel_dma.bias_config.enable: 0
      kernel_dma.channel_scale_config.enable: 0
      kernel_dma.palette_config.enable: 0
    evidence: observed
    source: probes
  channel_scales:
    effect: unknown
    doc: Where the scales lie is known only from H16 on
    when: {task.type: neural}
    expect: {ne.channel_scale: 0}
    evidence: observed
    source: probes
  accumulator:
    effect: unknown
    when: {task.type: neural, ne.mode: [convolve, multiply, max]}
    expect: {ne.accumulator_bias.shift: 0}
    evidence: observed
    source: probes
  pairs:
    effect: unknown
    when: {task.type: neural, ne.mode: [convolve, max, bypass]}
    expect: {common.groups.multiply_pairs: 0}
    evidence: observed
    source: probes
  weights:
    effect: unknown
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0}
    expect: {kernel_dma.config.enable: 1}
    evidence: observed
    source: probes
  table:
    effect: unknown
    when: {task.type: neural, ne.activation: table}
    expect: {ne.config.argument_select: 1, kernel_dma.config.enable: 1}
    evidence: observed
    source: probes
  source1_halves:
    effect: unknown
    when: {source1.l2_mode: [staged, kept], source1.memory_format: [fp16, fp32]}
    expect: {source_dma.source1_format.mode: 1, source_dma.source1_format.truncate: 3}
    evidence: observed
    source: networks
  source1_bytes:
    effect: unknown
    when: {source1.l2_mode: [staged, kept], source1.memory_format: [uint8, int8]}
    expect: {source_dma.source1_format.mode: 0, source_dma.source1_format.truncate: 0}
    evidence: observed
    source: networks
  destination_halves:
    effect: unknown
    when: {destination.dma: 1, destination.memory_format: [fp16, fp32]}
    expect: {destination_dma.destination_format.mode: 1, destination_dma.destination_format.truncate: 3}
    evidence: observed
    source: networks
  destination_bytes:
    effect: unknown
    when: {destination.dma: 1, destination.memory_format: [uint8, int8]}
    expect: {destination_dma.destination_format.mode: 0, destination_dma.destination_format.truncate: 0}
    evidence: observed
    source: networks
  source2_never_arrives:
    effect: hangs
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 1, source2.l2_direct: 0}
    expect: {source1.dma: 1}
    evidence: inferred
    source: networks
  source2_never_kept:
    effect: hangs
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 0, source2.l2_direct: 1}
    expect: {source1.dma: 1}
    evidence: inferred
    source: networks
  half_products:
    effect: unknown
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0, source1.format: fp16, weights.format: fp16}
    expect: {ne.binary_point: -4}
    evidence: observed
    source: networks
  half_sums:
    effect: unknown
    when: {task.type: neural, ne.mode: [convolve, multiply, max], ne.unit_kernel: 1, source1.format: fp16}
    expect: {ne.binary_point: -4, weights.format: fp16}
    evidence: observed
    source: networks
  whole_products:
    effect: unknown
    when: {task.type: neural, ne.mode: convolve, weights.format: [uint8, int8]}
    expect: {ne.binary_point: 0}
    evidence: observed
    source: networks
  planar_window:
    effect: unknown
    when: {task.type: [unary, binary, affine, reduce, reduce_binary]}
    expect: {kernel.stride_x: 1, kernel.stride_y: 1, kernel.pad_left: 0, kernel.pad_top: 0}
    evidence: observed
    source: networks
  planar_upsampling:
    effect: unknown
    when: {task.type: [pool, unary, binary, affine, reduce, reduce_binary]}
    expect: {kernel.upsample_x: 1, kernel.upsample_y: 1, kernel.depth: [0, 1]}
    evidence: observed
    source: networks
  whole_sums:
    effect: assumed
    doc: Products with 8-bit weights are taken to be added exactly
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0}
    expect: {weights.format: fp16}
    evidence: inferred
    source: networks
  whole_results:
    effect: assumed
    doc: An 8-bit result is taken to round ties away from zero, and to saturate
    expect: {destination.format: fp16}
    evidence: inferred
    source: networks
  averaging:
    effect: assumed
    doc: No sample has it. `average` is taken to count the padding, and `sum` to be a mean that does not
    when: {task.type: pool}
    expect: {pe.pool_mode: max}
    evidence: documented
    source: networks
  edge_weights:
    effect: unknown
    when: {task.type: neural, kernel.upsample_x: 1, kernel.upsample_y: 1}
    expect: {ne.config.other: 0}
    evidence: observed
    source: networks
  unproven_neural:
    effect: assumed
    doc: No sample sets it, so it is taken to do what its name says
    when: {task.type: neural}
    expect: {ne.post_shift: 0, weights.shared: 0}
    evidence: observed
    source: probes
  unproven_layout:
    effect: assumed
    doc: No sample sets it, so it is taken to do what its name says
    expect: {source1.relu: 0}
    evidence: observed
    source: probes

harmless:
  bilinear:
    doc: Bilinear upsampling sets it, and its result is right without it
    evidence: observed
    source: networks
    when: {kernel.upsample_x: 2}
    fields: "ne.config@18"
