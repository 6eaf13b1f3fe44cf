# H16: the M4 family.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - The PE's sources are plain or negated, its activations are reciprocal and rsqrt, and pool mode 0 sums. Shown by
#   subtraction, and by H13's softmax, layer norm and reductions.
# - PE condition 7 is abs, not 1. Shown by the abs probe.
# - NE modes 2 and 3 are multiply and maximum, not RCAS and a square root. Shown by power, and by H13's softmax.
# - 0x5510 is the weights' base, 0x5614 and 0x5618 the table's size and base. Shown by relocations, and a size of 128.
# - The source's cache hint is bits 7:4, not 7:5, and 0x4d08 has two hints. The values are then H14's.
# - The header has nine words and an optional tenth, with live-outs in word 7, not 6. Shown by task sizes, and by H14's
#   live-outs.
generation: h16

sources:
  m4_checker: aurora-silicon/mil-hwx-compiler at 003a8ee6dd, tools/h16g_validate.py, and aurora-silicon/vane at 7eaf6ebcd3, Vane/Hwx.lean
  linux_driver: joshuaswarren/omarchy-ane, README.md
  networks: compiler output for whole networks and their layers, in joshuaswarren/mil-hwx-compiler and aurora-silicon's fork
  load_grammar: aurora-silicon/mil-hwx-compiler at 31a4035eba, docs/ane/h16g-resnet50-load-grammar.md
  vane_verifier: aurora-silicon/vane, Vane/Verify.lean and Vane/Backend/SyncAndEmit.lean
  probes: compiler output for the H16 probes in joshuaswarren/mil-hwx-compiler
  structs: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/ane_hwx_regs.h
  like_h13: analogy with H13, as in its compiler output and tinygrad/tinygrad at 9c6e507518, extra/accel/ane/lib/aneregs.json
  like_h14: analogy with H14, as in freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h14_register_map.md
  like_table: analogy with the table's registers, which the probes write
  vane: aurora-silicon/vane at a5c589c0c6, Vane/Quant.lean and Vane/Register.lean
  conditions: freedomtan/coreml_to_ane_hwx, docs/INVESTIGATION_PE_CONDITION_ENCODING.md (each comparison compiled for H16)
  h16_map: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h16_register_map.md

grammar:
  evidence: observed
  source: probes
  header_words: 9
  extra_header_word: {word: 8, bits: 1:0}   # no probe has one, and bit 1 alone may be the flag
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
  linux_hwx_tensors: {value: 4, evidence: documented, source: m4_checker}
  linux_package: {value: 0, evidence: documented, source: linux_driver}
  sparse_mask_bytes: {value: 2, evidence: observed, source: networks}
  sparse_lanes: {value: 2, evidence: observed, source: networks}
  relu_curve: {codes: {0: 0x80000000, 2: 0x0}, evidence: observed, source: networks}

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
  pe_condition: {0: none, 1: less, 2: greater, 3: not_equal, 4: equal, 5: less_equal, 6: greater_equal, 7: abs}
  pe_activation: {0: none, 1: reciprocal, 2: rsqrt, 3: sqrt}
  first_source: {0: plain, 1: negated}
  second_source: {0: none, 2: plain, 3: negated}
  texture_mode: {0: disabled, 1: gather, 2: bilinear, 3: bicubic, 4: nearest}

header:
  evidence: documented
  source: h16_map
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
    live_outs: {offset: 0x1c, evidence: inferred, source: like_h14, fields: {mask: {bits: 31:0}}}
    control:
      offset: 0x20
      fields:
        tsr: {bits: 0, doc: The map does not expand the name}
        has_dependency: {bits: 1, doc: TDE}
        last: {bits: 3, role: task.last, evidence: observed, source: probes}
        enabled_cores: {bits: 18:16, doc: "ENE. One more than cores_log2, or 0 without the NE"}
    dependency: {offset: 0x24, doc: The optional last word, fields: {task_id: {bits: 15:0}}}

blocks:
  common:
    base: 0x0
    evidence: documented
    source: h16_map
    registers:
      formats:
        offset: 0x0
        reset: 0x2a
        fields:
          source1: {bits: 1:0, enum: format, role: source1.format}
          source2: {bits: 3:2, enum: format, role: source2.format}
          destination: {bits: 5:4, enum: format, role: destination.format}
      input_width: {offset: 0x4, reset: 0x100, evidence: observed, source: probes, fields: {width: {bits: 16:0, role: input.width}}}
      input_height: {offset: 0x8, reset: 0x100, evidence: observed, source: probes, fields: {height: {bits: 16:0, role: input.height}}}
      input_channels: {offset: 0xc, reset: 0x10, evidence: observed, source: probes, doc: Per group, fields: {channels: {bits: 16:0, role: input.channels}}}
      input_depth: {offset: 0x10, reset: 1, fields: {depth: {bits: 16:0, role: input.depth}}}
      output_width: {offset: 0x14, reset: 0x100, evidence: observed, source: probes, fields: {width: {bits: 16:0, role: output.width}}}
      output_height: {offset: 0x18, reset: 0x100, evidence: observed, source: probes, fields: {height: {bits: 16:0, role: output.height}}}
      output_channels: {offset: 0x1c, reset: 0x10, evidence: observed, source: probes, doc: Per group, fields: {channels: {bits: 16:0, role: output.channels}}}
      output_depth: {offset: 0x20, reset: 1, fields: {depth: {bits: 16:0, role: output.depth}}}
      groups: {offset: 0x24, reset: 1, evidence: observed, source: probes, fields: {count: {bits: 16:0, role: groups.count}}}
      kernel:
        offset: 0x28
        reset: 0x5000a041
        fields:
          width: {bits: 5:0, role: kernel.width}
          height: {bits: 11:6, role: kernel.height}
          stride_x: {bits: 14:13, role: kernel.stride_x}
          stride_y: {bits: 16:15, role: kernel.stride_y}
          pad_left: {bits: 21:17, role: kernel.pad_left}
          pad_top: {bits: 26:22, role: kernel.pad_top}
          upsample_x: {bits: 29:28, role: kernel.upsample_x, doc: Ox}
          upsample_y: {bits: 31:30, role: kernel.upsample_y, doc: Oy}
      kernel_3d:
        offset: 0x2c
        reset: 0x2041
        fields:
          depth: {bits: 4:0, role: kernel.depth}
          stride_z: {bits: 7:6}
          pad_front: {bits: 11:8}
          upsample_z: {bits: 14:13}
      unicast:
        offset: 0x30
        reset: 0x10000
        evidence: observed
        source: probes
        fields:
          unicast: {bits: 14, role: groups.unicast, doc: Each output channel reads its own run of input channels}
          multiply_pairs: {bits: 15, doc: ElemMultMode}
          unicast_inputs: {bits: 31:16, role: groups.unicast_inputs}
      tile: {offset: 0x34, evidence: observed, source: probes, fields: {height: {bits: 16:0, role: task.tile_height}}}
      tile_overlap:
        offset: 0x38
        fields:
          rows: {bits: 20:16}
          pad_top: {bits: 25:21}
          pad_bottom: {bits: 30:26}
      config:
        offset: 0x3c
        evidence: observed
        source: probes
        fields:
          small_source: {bits: 3:2, evidence: documented, source: structs}
          type: {bits: 7:4, enum: task_type, role: task.type}
          shape_preferred: {bits: 10:8, evidence: inferred, source: like_h14, doc: ShPref}
          shape_min: {bits: 14:12, evidence: inferred, source: like_h14}
          shape_max: {bits: 18:16, evidence: inferred, source: like_h14}
          cores_log2: {bits: 21:19, role: task.cores_log2, doc: "ActiveNE. It counts channel groups, and common.lanes gives the cores of each"}
          relu_type: {bits: 27:24, evidence: documented, source: h16_map}
          ne_transposed: {bits: 28, role: ne.transposed}
          fill_lower_cores: {bits: 29, role: task.fill_lower_cores, evidence: documented, source: structs}
      lanes:
        offset: 0x40
        reset: 3
        doc: Only tasks that use the NE write it
        fields:
          lanes_log2: {bits: 2:0, role: task.lanes_log2, evidence: observed, source: probes, doc: OCGSize}
          fat_tile: {bits: 3, role: task.fat_tile, evidence: observed, source: networks}
          work_unit_stack_log2: {bits: 5:4, role: task.stack_log2, evidence: observed, source: networks}
      patch:
        offset: 0x44
        reset: 0
        evidence: observed
        source: probes
        doc: The piece of a plane that the PE takes at a time
        fields:
          width_log2: {bits: 3:0}
          height_log2: {bits: 8:4}
      pe_operands:
        offset: 0x48
        reset: 0
        fields:
          source1_broadcast_width: {bits: 0, role: source1.broadcast_width}
          source1_broadcast_height: {bits: 1, role: source1.broadcast_height}
          source1_broadcast_depth: {bits: 2, role: source1.broadcast_depth}
          source1_broadcast_channels: {bits: 3, role: source1.broadcast_channels}
          source2_broadcast_width: {bits: 4, role: source2.broadcast_width, evidence: observed, source: probes}
          source2_broadcast_height: {bits: 5, role: source2.broadcast_height, evidence: observed, source: probes}
          source2_broadcast_depth: {bits: 6, role: source2.broadcast_depth}
          source2_broadcast_channels: {bits: 7, role: source2.broadcast_channels, evidence: observed, source: probes}
          source1_transposed: {bits: 8, role: source1.transposed}
          source2_transposed: {bits: 9, role: source2.transposed, evidence: observed, source: probes}
          destination_transposed: {bits: 10, role: destination.transposed}
          index_transposed: {bits: 14}
          index_broadcast: {bits: 15}
          primary_source: {bits: 18:16}
          pe_cores: {bits: 21:19}
      task_info:
        offset: 0x4c
        evidence: inferred
        source: like_h14
        fields:
          task_id: {bits: 15:0}
          queue: {bits: 19:16}
          network_id: {bits: 31:20}
      dpe: {offset: 0x50, evidence: inferred, source: like_h14, fields: {category: {bits: 3:0}}}

  l2:
    base: 0x4100
    evidence: documented
    source: h16_map
    registers:
      control:
        offset: 0x0
        reset: 0
        fields:
          source1_relu: {bits: 0, role: source1.relu}
          padding_mode: {bits: 3:2, enum: padding_mode, role: kernel.padding_mode, doc: "Tasks that take a maximum have 1, and bilinear upsampling on H14 has 2"}
          source2_relu: {bits: 4, role: source2.relu}
          barrier: {bits: 16}
          barrier_index: {bits: 23:17, evidence: documented, source: structs}
      source1_config:
        offset: 0x4
        reset: 0x100
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: source1.l2_mode, evidence: observed, source: probes}
          dependent: {bits: 3:2}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size}
          interleave: {bits: 11:8, role: source1.l2_interleave}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
          compression: {bits: 26:25}
      source2_config:
        offset: 0x8
        reset: 0x100
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: source2.l2_mode, evidence: observed, source: probes}
          dependent: {bits: 3:2}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size}
          interleave: {bits: 11:8, role: source2.l2_interleave}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
          compression: {bits: 26:25}
      index_config:
        offset: 0xc
        fields:
          mode: {bits: 1:0, enum: l2_mode}
          dependent: {bits: 3:2}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size}
          interleave: {bits: 11:8, evidence: documented, source: structs}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
      source1_base: {offset: 0x10, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: source1.l2_base}}}
      source1_channel_stride: {offset: 0x14, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_channel_stride}}}
      source1_row_stride: {offset: 0x18, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_row_stride}}}
      source1_depth_stride: {offset: 0x1c, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_depth_stride}}}
      source1_group_stride: {offset: 0x20, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_group_stride}}}
      source2_base: {offset: 0x24, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: source2.l2_base}}}
      source2_channel_stride: {offset: 0x28, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_channel_stride}}}
      source2_row_stride: {offset: 0x2c, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_row_stride}}}
      source2_depth_stride: {offset: 0x30, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_depth_stride}}}
      source2_group_stride: {offset: 0x34, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_group_stride}}}
      index_base: {offset: 0x38, fields: {address: {bits: 20:4, scale: 16}}}
      index_channel_stride: {offset: 0x3c, fields: {bytes: {bits: 20:4, scale: 16}}}
      index_depth_stride: {offset: 0x40, fields: {bytes: {bits: 20:4, scale: 16}}}
      index_group_stride: {offset: 0x44, fields: {bytes: {bits: 20:4, scale: 16}}}
      destination_config:
        offset: 0x48
        reset: 0x100
        evidence: inferred
        source: like_h13
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: destination.l2_mode, evidence: observed, source: probes}
          buffer_mode: {bits: 3}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size, evidence: documented, source: h16_map}
          interleave: {bits: 11:8, evidence: documented, source: h16_map, role: destination.l2_interleave}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
          compression: {bits: 26:25, evidence: documented, source: h16_map}
      destination_base: {offset: 0x4c, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: destination.l2_base}}}
      destination_channel_stride:
        offset: 0x50
        evidence: observed
        source: probes
        fields:
          bytes: {bits: 20:4, scale: 16, role: destination.l2_channel_stride}
      destination_row_stride: {offset: 0x54, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_row_stride}}}
      destination_depth_stride: {offset: 0x58, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_depth_stride}}}
      destination_group_stride: {offset: 0x5c, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_group_stride}}}
      wrap:
        offset: 0x64
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      source1_wrap:
        offset: 0x68
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      source2_wrap:
        offset: 0x6c
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      destination_wrap_index:
        offset: 0x74
        fields:
          index: {bits: 15:0}
          start: {bits: 31:16}
      destination2_base: {offset: 0x7c, evidence: documented, source: structs, fields: {address: {bits: 20:4, scale: 16}}}
      destination2_channel_stride: {offset: 0x80, evidence: documented, source: structs, fields: {bytes: {bits: 20:4, scale: 16}}}
      destination2_row_stride: {offset: 0x84, evidence: documented, source: structs, fields: {bytes: {bits: 20:4, scale: 16}}}
      destination2_depth_stride: {offset: 0x88, evidence: documented, source: structs, fields: {bytes: {bits: 20:4, scale: 16}}}
      pe_index:
        offset: 0x8c
        fields:
          max_index: {bits: 15:0}
          mode: {bits: 18:16}
          broadcast: {bits: 25:24}
          transposed: {bits: 26}
      source1_address_wrap: {offset: 0x90, fields: {value: {bits: 31:0}}}
      source2_address_wrap: {offset: 0x94, fields: {value: {bits: 31:0}}}
      destination_address_wrap:
        offset: 0x9c
        fields:
          address: {bits: 11:0}
          start: {bits: 26:16}
      crop_offset:
        offset: 0xa0
        doc: The low bits of each crop offset
        fields:
          source1_x: {bits: 5:0}
          source1_y: {bits: 12:8}
          source2_x: {bits: 21:16, evidence: documented, source: structs}
          source2_y: {bits: 28:24, evidence: documented, source: structs}

  pe:
    base: 0x4500
    evidence: documented
    source: h16_map
    registers:
      config:
        offset: 0x0
        reset: 0
        fields:
          pool_mode: {bits: 1:0, enum: pool_mode, role: pe.pool_mode, doc: How a reduction combines values}
          operation: {bits: 4:2, enum: pe_operation, role: pe.operation, evidence: observed, source: probes}
          table: {bits: 5, role: pe.clamp, evidence: observed, source: networks}
          condition: {bits: 8:6, enum: pe_condition, role: pe.condition, evidence: observed, source: conditions}
          reduction_index: {bits: 10:9, evidence: documented, source: structs}
          reduction_keep: {bits: 11, evidence: documented, source: structs}
          activation: {bits: 13:12, enum: pe_activation, role: pe.activation}
          first_source: {bits: 16, enum: first_source, role: pe.first_source}
          second_source: {bits: 19:18, enum: second_source, role: pe.second_source, evidence: observed, source: probes}
      bias:
        offset: 0x4
        reset: 0
        evidence: observed
        source: probes
        doc: The map says that this and the next four have 19 bits of precision
        fields:
          bias: {bits: 31:0, type: fp32, role: pe.bias}
      scale: {offset: 0x8, reset: 0x3f800000, evidence: observed, source: probes, fields: {scale: {bits: 31:0, type: fp32, role: pe.scale}}}
      epsilon: {offset: 0xc, reset: 0, fields: {epsilon: {bits: 31:0, type: fp32, role: pe.epsilon}}}
      pre_scale: {offset: 0x10, reset: 0x3f800000, fields: {pre_scale: {bits: 31:0, type: fp32, role: pe.pre_scale}}}
      final_scale: {offset: 0x14, reset: 0x3f800000, fields: {final_scale: {bits: 31:0, type: fp32, role: pe.final_scale}}}
      table: {offset: 0x18, count: 8, doc: A piecewise linear function, fields: {value: {bits: 31:0, role: pe.curve}}}
      quantization:
        offset: 0x38
        fields:
          source1_offset: {bits: 7:0}
          source2_offset: {bits: 15:8}
          destination_zero_point: {bits: 23:16}

  ne:
    base: 0x4900
    evidence: documented
    source: h16_map
    registers:
      weight_config:
        offset: 0x0
        reset: 0x82
        fields:
          format: {bits: 1:0, enum: format, role: weights.format}
          palettized: {bits: 2, role: weights.palettized}
          palette_bits: {bits: 7:4, role: weights.palette_bits}
          sparse: {bits: 8, role: weights.sparse}
          reuse_across_groups: {bits: 10, role: weights.shared}
          sparse_binary: {bits: 15}
          run_time: {bits: 16, role: weights.run_time, evidence: inferred, source: like_h13, doc: The H16 map calls it alignment. Tasks that fetch a table and no weights set it too}
          sparse_block_size: {bits: 23:21}
          asymmetric_quantization: {bits: 24, role: weights.zero_points, evidence: documented, source: vane}
      config:
        offset: 0x4
        reset: 0x100000
        fields:
          mode: {bits: 2:0, enum: ne_mode, role: ne.mode, evidence: observed, source: probes}
          unit_kernel: {bits: 3, role: ne.unit_kernel, evidence: observed, source: probes, doc: KernelMode}
          bias: {bits: 4, role: ne.bias}
          pass_through: {bits: 5}
          matrix_bias: {bits: 6}
          binary_point: {bits: 13:8, type: signed, role: ne.binary_point, doc: "-4 for fp16"}
          channel_scale: {bits: 14, role: ne.channel_scale, doc: PostScaleMode}
          activation: {bits: 17:16, enum: ne_activation, role: ne.activation, evidence: observed, source: probes}
          max_pool: {bits: 19}
          argument_select: {bits: 23:20, doc: The compiler writes 1}
          double_int8: {bits: 26}
      matrix_bias: {offset: 0x8, fields: {value: {bits: 15:0}}}
      accumulator_bias:
        offset: 0xc
        reset: 0
        fields:
          value: {bits: 15:0, type: fp16, role: ne.accumulator_bias}
          shift: {bits: 20:16, role: ne.bias_shift, evidence: documented, source: vane}
      post_scale:
        offset: 0x10
        reset: 0
        fields:
          value: {bits: 15:0, type: fp16, role: ne.post_scale, evidence: observed, source: probes}
          right_shift: {bits: 20:16, role: ne.post_shift}
      rcas:
        offset: 0x14
        doc: The map does not expand the name
        fields:
          key_mask: {bits: 7:0}
          compare_bit: {bits: 10:8}
          axis: {bits: 13:12}
          sense_bit: {bits: 19:16}
          mode: {bits: 20}
      rounding:
        offset: 0x18
        fields:
          mode: {bits: 1:0}
          integer_bits: {bits: 8:4}
      rounding_seed: {offset: 0x1c, count: 4, fields: {value: {bits: 31:0}}}
      quantization: {offset: 0x2c, fields: {zero_point: {bits: 7:0}}}

  source_dma:
    base: 0x4d00
    evidence: documented
    source: h16_map
    registers:
      source1_config:
        offset: 0x0
        reset: 0
        doc: "Its record is relocated, but not against the slot of the data"
        fields:
          enable: {bits: 0, role: source1.dma, evidence: observed, source: probes}
          cache_hint: {bits: 7:4, evidence: inferred, source: like_h14}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16, evidence: observed, source: probes, doc: The task's id}
          dependency_interval: {bits: 27:24}
          dependency_mode: {bits: 29:28}
      source2_config:
        offset: 0x4
        reset: 0
        doc: "Its record is relocated, but not against the slot of the data"
        fields:
          enable: {bits: 0, role: source2.dma, evidence: observed, source: probes}
          cache_hint: {bits: 7:4, evidence: inferred, source: like_h14}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16, doc: The task's id}
          dependency_interval: {bits: 27:24}
          dependency_mode: {bits: 29:28}
      source1_options:
        offset: 0x8
        fields:
          cache_hint_reuse: {bits: 3:0, evidence: inferred, source: like_h14}
          cache_hint_no_reuse: {bits: 7:4, evidence: inferred, source: like_h14}
          wrap_dimension: {bits: 10:8}
          static_wrap: {bits: 31:16}
      source2_options:
        offset: 0xc
        fields:
          cache_hint_reuse: {bits: 3:0, evidence: inferred, source: like_h14}
          cache_hint_no_reuse: {bits: 7:4, evidence: inferred, source: like_h14}
          wrap_dimension: {bits: 10:8}
          static_wrap: {bits: 31:16}
      source1_base: {offset: 0x10, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: source1.base}}}
      source1_base_high: {offset: 0x14, reset: 0, fields: {address: {bits: 31:0}}}
      source1_row_stride: {offset: 0x18, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.row_stride}}}
      source1_channel_stride: {offset: 0x1c, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.channel_stride}}}
      source1_depth_stride: {offset: 0x20, fields: {bytes: {bits: 31:6, scale: 64, role: source1.depth_stride}}}
      source1_group_stride: {offset: 0x24, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.group_stride}}}
      source2_base: {offset: 0x28, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: source2.base}}}
      source2_base_high: {offset: 0x2c, reset: 0, fields: {address: {bits: 31:0}}}
      source2_row_stride: {offset: 0x30, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.row_stride}}}
      source2_channel_stride: {offset: 0x34, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.channel_stride}}}
      source2_depth_stride: {offset: 0x38, fields: {bytes: {bits: 31:6, scale: 64, role: source2.depth_stride}}}
      source2_group_stride: {offset: 0x3c, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.group_stride}}}
      source1_metadata_base: {offset: 0x40, fields: {address: {bits: 31:0}}}
      source1_metadata_base_high: {offset: 0x44, fields: {address: {bits: 31:0}}}
      source2_metadata_base: {offset: 0x48, fields: {address: {bits: 31:0}}}
      source2_metadata_base_high: {offset: 0x4c, fields: {address: {bits: 31:0}}}
      source1_metadata_config: {offset: 0x50, fields: {value: {bits: 31:7}}}
      source1_metadata_size: {offset: 0x58, fields: {size: {bits: 31:7}}}
      source2_metadata_config: {offset: 0x5c, fields: {value: {bits: 31:7}}}
      source2_metadata_size: {offset: 0x64, fields: {size: {bits: 31:7}}}
      source1_format:
        offset: 0x68
        reset: 0x1000000
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 6:4}
          shift: {bits: 8}
          memory_format: {bits: 13:12, enum: memory_format, role: source1.memory_format}
          channel_offset: {bits: 18:16}
          interleave: {bits: 27:24, role: source1.interleave}
          component_vector: {bits: 31:28}
      source2_format:
        offset: 0x6c
        reset: 0x1000000
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 6:4}
          shift: {bits: 8}
          memory_format: {bits: 13:12, enum: memory_format, role: source2.memory_format}
          channel_offset: {bits: 18:16}
          interleave: {bits: 27:24, role: source2.interleave}
          component_vector: {bits: 31:28}
      source1_compression:
        offset: 0x78
        fields:
          enable: {bits: 0}
          macroblock_size: {bits: 2}
          packing: {bits: 9:4}
          lossy: {bits: 13}
          metadata_tag: {bits: 31:24}
      source1_compressed_size: {offset: 0x7c, fields: {size: {bits: 31:0}}}
      source1_compressed_size_high: {offset: 0x80, fields: {size: {bits: 31:0}}}
      source1_crop:
        offset: 0x84
        fields:
          y: {bits: 15:0}
          crop_offset: {bits: 31:16}
      source2_compression:
        offset: 0x88
        fields:
          enable: {bits: 0}
          macroblock_size: {bits: 2}
          packing: {bits: 9:4}
          lossy: {bits: 13}
          metadata_tag: {bits: 31:24}
      source2_compressed_size: {offset: 0x8c, fields: {size: {bits: 31:0}}}
      source2_compressed_size_high: {offset: 0x90, fields: {size: {bits: 31:0}}}
      source2_crop:
        offset: 0x94
        fields:
          y: {bits: 15:0}
          crop_offset: {bits: 31:16}
      source1_dynamic_wrap:
        offset: 0xb8
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      source2_dynamic_wrap:
        offset: 0xbc
        fields:
          blocks: {bits: 11:0}
          length: {bits: 31:12}
      source1_dependency_offset: {offset: 0xc0, fields: {value: {bits: 31:0}}}
      source2_dependency_offset: {offset: 0xc4, fields: {value: {bits: 31:0}}}
      texture_config:
        offset: 0xc8
        fields:
          mode: {bits: 2:0, enum: texture_mode}
          normalize1: {bits: 5:3}
          normalize2: {bits: 8:6}
          filter: {bits: 14:12, doc: "The map also puts a crop coefficient at 16:13"}
          crop_coefficient2: {bits: 20:17}
          background: {bits: 22}
          depth_select: {bits: 23}
          wrap: {bits: 28:24}
      texture_index_order:
        offset: 0xcc
        fields:
          first: {bits: 8:6}
          second: {bits: 14:12}
      texture_source_order:
        offset: 0xd0
        fields:
          source1: {bits: 2:0}
          source2: {bits: 14:12}
          index: {bits: 18:16}
          keep_fraction: {bits: 22}
          wrap: {bits: 28:24}
      texture_background: {offset: 0xd4, fields: {value: {bits: 15:0}}}
      texture_extent1:
        offset: 0xd8
        fields:
          low: {bits: 15:0}
          high: {bits: 31:16}
      texture_extent2:
        offset: 0xdc
        fields:
          low: {bits: 15:0}
          high: {bits: 31:16}
      texture_extent3: {offset: 0xe0, fields: {value: {bits: 15:0}}}
      texture_batch_split1:
        offset: 0xe4
        fields:
          low: {bits: 15:0}
          high: {bits: 31:16}
      texture_crop_depth:
        offset: 0xe8
        fields:
          low: {bits: 15:0}
          high: {bits: 31:16}
      texture_batch_split2: {offset: 0xec, fields: {value: {bits: 15:0}}}
      source1_ephemeral: {offset: 0xf8, fields: {enable: {bits: 0}}}
      texture_crop_coefficient: {offset: 0x104, fields: {value: {bits: 31:0}}}

  destination_dma:
    base: 0x5100
    evidence: documented
    source: h16_map
    registers:
      destination_config:
        offset: 0x0
        reset: 0
        evidence: inferred
        source: like_h14
        doc: "Its record is relocated, but not against the slot of the data"
        fields:
          enable: {bits: 0, role: destination.dma, evidence: observed, source: probes}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8, evidence: documented, source: h16_map}
          user_tag: {bits: 23:16, evidence: observed, source: probes, doc: The task's id}
          buffer_mode: {bits: 24, doc: L2BfrMode}
          bypass_end_of_write: {bits: 25, doc: BypassEOW}
      destination_base: {offset: 0x8, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: destination.base}}}
      destination_base_high: {offset: 0xc, reset: 0, fields: {address: {bits: 31:0}}}
      destination_row_stride: {offset: 0x10, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.row_stride}}}
      destination_channel_stride: {offset: 0x14, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.channel_stride}}}
      destination_depth_stride: {offset: 0x18, fields: {bytes: {bits: 31:6, scale: 64, role: destination.depth_stride}}}
      destination_group_stride: {offset: 0x1c, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.group_stride}}}
      internal_config:
        offset: 0x20
        fields:
          value: {bits: 15:0}
          flags: {bits: 18:16}
      metadata_base: {offset: 0x28, fields: {address: {bits: 31:0}}}
      metadata_base_high: {offset: 0x2c, fields: {address: {bits: 31:0}}}
      metadata_config:
        offset: 0x30
        fields:
          mode: {bits: 1:0}
          size: {bits: 31:7}
      destination_format:
        offset: 0x38
        reset: 0x1000000
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 6:4}
          shift: {bits: 10:8}
          memory_format: {bits: 13:12, enum: memory_format, role: destination.memory_format}
          channel_offset: {bits: 18:16}
          zero_pad_first: {bits: 20}
          zero_pad_last: {bits: 21}
          interleave: {bits: 27:24, role: destination.interleave}
          component_vector: {bits: 31:28}
      compression:
        offset: 0x40
        fields:
          enable: {bits: 0}
          macroblock_size: {bits: 2}
          packing: {bits: 9:4}
          lossy: {bits: 13}
      compressed_size: {offset: 0x48, fields: {size: {bits: 31:0}}}
      compressed_size_high: {offset: 0x4c, fields: {size: {bits: 31:0}}}
      pixel_offset: {offset: 0x50, fields: {value: {bits: 31:0}}}

  kernel_dma:
    base: 0x5500
    evidence: documented
    source: h16_map
    registers:
      config:
        offset: 0x0
        reset: 0
        evidence: observed
        source: probes
        fields:
          reuse_across_groups: {bits: 4, evidence: documented, source: h16_map}
          sparse: {bits: 5, evidence: documented, source: h16_map}
          enable: {bits: 6}
          last_task: {bits: 7, doc: Set in the last task of each probe and in no other}
          fetches: {bits: 9, evidence: observed, source: networks, doc: Set wherever weights are fetched}
          kernel_id: {bits: 23:16, doc: "The task's id plus one, where it fetches anything"}
      channel_size: {offset: 0x4, doc: AlignedCoeffSizePerCh, fields: {size: {bits: 27:0}}}
      prefetch:
        offset: 0x8
        fields:
          end_early: {bits: 0}
          stop_on_error: {bits: 1}
          rate: {bits: 31:16}
      weight_base: {offset: 0x10, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: weights.base}}}
      weight_base_high: {offset: 0x14, reset: 0, evidence: inferred, source: probes, fields: {address: {bits: 31:0}}}
      group_stride: {offset: 0x18, fields: {bytes: {bits: 31:6, scale: 64, role: weights.group_stride}}}
      lane_group_stride: {offset: 0x1c, fields: {bytes: {bits: 31:6, scale: 64, role: weights.round_stride}}}
      weight_config:
        offset: 0x20
        count: 16
        reset: 0x20
        fields:
          enable: {bits: 0, role: weights.enable, evidence: observed, source: probes}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16, evidence: observed, source: probes, doc: The task's id}
      weight_offset:
        offset: 0x60
        count: 16
        reset: 0
        evidence: observed
        source: probes
        doc: From weight_base
        fields:
          bytes: {bits: 31:6, scale: 64, role: weights.offset}
      weight_size: {offset: 0xa0, count: 16, reset: 0x40, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: weights.size}}}
      bias_config:
        offset: 0xe0
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      bias_size: {offset: 0xe4, evidence: inferred, source: like_table, fields: {bytes: {bits: 31:6, scale: 64}}}
      bias_base: {offset: 0xe8, evidence: inferred, source: like_table, fields: {address: {bits: 31:6, scale: 64}}}
      bias_base_high: {offset: 0xec, evidence: inferred, source: like_table, fields: {address: {bits: 31:0}}}
      channel_scale_config:
        offset: 0xf0
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      channel_scale_size: {offset: 0xf4, evidence: inferred, source: like_table, fields: {bytes: {bits: 31:6, scale: 64}}}
      channel_scale_base: {offset: 0xf8, evidence: inferred, source: like_table, fields: {address: {bits: 31:6, scale: 64}}}
      channel_scale_base_high: {offset: 0xfc, evidence: inferred, source: like_table, fields: {address: {bits: 31:0}}}
      palette_config:
        offset: 0x100
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16}
      palette_size: {offset: 0x104, evidence: inferred, source: like_table, fields: {bytes: {bits: 31:6, scale: 64}}}
      palette_base: {offset: 0x108, evidence: inferred, source: like_table, fields: {address: {bits: 31:6, scale: 64}}}
      palette_base_high: {offset: 0x10c, evidence: inferred, source: like_table, fields: {address: {bits: 31:0}}}
      table_config:
        offset: 0x110
        reset: 0x20
        fields:
          enable: {bits: 0, role: table.enable, evidence: observed, source: probes}
          cache_hint: {bits: 7:4}
          data_set: {bits: 15:8}
          user_tag: {bits: 23:16, evidence: observed, source: probes}
      table_size: {offset: 0x114, reset: 0x40, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: table.size}}}
      table_base: {offset: 0x118, reset: 0, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: table.base}}}
      table_base_high: {offset: 0x11c, reset: 0, evidence: inferred, source: probes, fields: {address: {bits: 31:0}}}

  cache_dma:
    base: 0x5900
    evidence: documented
    source: h16_map
    registers:
      control:
        offset: 0x0
        fields:
          flush: {bits: 0}
          enable: {bits: 1}
          task_sync: {bits: 3:2}
          end_early: {bits: 8:4}
          footprint_limiter: {bits: 9, evidence: documented, source: structs}
          footprint_threshold: {bits: 31:16, evidence: documented, source: structs}
      prefetch0:
        offset: 0x4
        evidence: documented
        source: structs
        fields:
          bandwidth_limit: {bits: 9:0}
          sieve2: {bits: 19:16}
          age_out: {bits: 23:20}
      prefetch1:
        offset: 0x8
        fields:
          sieve1: {bits: 13:0}
          user_tag: {bits: 23:16, evidence: observed, source: probes, doc: The task's id}
      data_set: {offset: 0x18, fields: {id_and_size: {bits: 29:7}}}
      footprint: {offset: 0x1c, fields: {argument: {bits: 27:17}}}
      end_early12:
        offset: 0x20
        fields:
          argument1: {bits: 15:0}
          argument2: {bits: 31:16}
      flush: {offset: 0x24, fields: {argument: {bits: 15:0}}}
      end_early34:
        offset: 0x28
        fields:
          argument3: {bits: 7:0}
          argument4: {bits: 23:16}
      backoff:
        offset: 0x2c
        fields:
          enable: {bits: 0}
          delay: {bits: 7:4}
          min: {bits: 15:8}
          max: {bits: 23:16, evidence: documented, source: structs}
          scale: {bits: 31:24, evidence: documented, source: structs}

# What hangs the chip, and the values beyond which no sample shows what a task does.
rules:
  fetch_without_wait:
    effect: fails
    doc: Apple's compiler always waits, and an M1 Pro read stale data without
    check: fetch_without_wait
    reads:
      source1: source_dma.source1_config.dependency_mode
      source2: source_dma.source2_config.dependency_mode
      source1_skip: source_dma.source1_config.dependency_interval
      source2_skip: source_dma.source2_config.dependency_interval
    evidence: observed
    source: [networks, vane_verifier]
  weights_without_wait:
    effect: fails
    doc: The header must name the task that writes the weights, or a later one
    check: weights_without_wait
    reads: {waits: header.control.has_dependency, task: header.dependency.task_id, id: task.id}
    evidence: documented
    source: vane_verifier
  l2_without_wait:
    effect: fails
    doc: A source follows the NE (1) or the PE (2) as it writes, or waits until that engine has finished
    check: l2_without_wait
    reads:
      source1_follows: l2.source1_config.dependent
      source1_ne: l2.source1_config.alias_ne_result
      source1_pe: l2.source1_config.alias_pe_result
      source2_follows: l2.source2_config.dependent
      source2_ne: l2.source2_config.alias_ne_result
      source2_pe: l2.source2_config.alias_pe_result
    evidence: observed
    source: [networks, vane_verifier]
  never_written:
    effect: fails
    doc: An M4 hung on a read of scratch that nothing wrote
    check: never_written
    evidence: hardware
    source: load_grammar
  broken_chain: {effect: fails, check: broken_chain, evidence: observed, source: networks}
  overwritten: {effect: fails, check: overwritten, evidence: observed, source: networks}
  result_lost: {effect: fails, check: result_lost, evidence: observed, source: networks}
  own_operands_overlap: {effect: fails, check: own_operands_overlap, evidence: observed, source: networks}
  result_overlaps_itself: {effect: fails, check: result_overlaps_itself, evidence: observed, source: networks}
  larger_than_l2: {effect: fails, check: larger_than_l2, limits: {bytes: 0x200000}, evidence: documented, source: vane_verifier}
  core_overfull:
    effect: fails
    doc: Weights stream through only where the output is so small that each is needed once
    check: core_overfull
    limits: {bytes: 0x10000, pixels: 128}
    evidence: documented
    source: [vane_verifier, networks]
  last_task_not_ready:
    effect: fails
    doc: It is the suspect for a program that an M4 refused to load
    when: {task.last: 1}
    expect: {header.control.tsr: 1}
    evidence: inferred
    source: load_grammar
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
  source2_never_arrives:
    effect: hangs
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 0}
    expect: {source2.l2_mode: [resident, chained]}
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
      l2.source1_config.compression: 0
      l2.destination_config.compression: 0
      common.config.relu_type: 0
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
      source_dma.source1_crop: 0
      source_dma.source1_options.wrap_dimension: 0
      source_dma.source1_compression.enable: 0
      source_dma.texture_config.mode: 0
    evidence: observed
    source: probes
  source2:
    effect: unknown
    when: {task.type: [binary, affine, reduce_binary]}
    expect: {l2.source2_config.compression: 0}
    evidence: observed
    source: probes
  source2_dma:
    effect: unknown
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 1}
    expect:
      source_dma.source2_format.mode: 1
      source_dma.source2_format.truncate: 3
      source_dma.source2_format.shift: 0
      source_dma.source2_format.channel_offset: 0
      source_dma.source2_format.component_vector: 0
      source_dma.source2_base_high: 0
      source_dma.source2_crop: 0
      source_dma.source2_options.wrap_dimension: 0
      source_dma.source2_compression.enable: 0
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
      destination_dma.compression.enable: 0
      destination_dma.pixel_offset: 0
    evidence: observed
    source: probes
  source_in_a_ring:
    effect: unknown
    when: {source1.l2_mode: resident}
    expect: {l2.source1_wrap: 0, l2.source1_address_wrap: 0}
    evidence: observed
    source: probes
  result_in_a_ring:
    effect: unknown
    when: {destination.l2_mode: resident}
    expect: {l2.destination_wrap_index: 0, l2.destination_address_wrap: 0}
    evidence: observed
    source: probes
  planar_engine:
    effect: unknown
    when: {task.type: [unary, binary, affine, reduce, reduce_binary]}
    expect:
      kernel.width: 1
      kernel.height: 1
      pe.config.other: 0
      pe.config.reduction_index: 0
      pe.config.reduction_keep: 0
      common.pe_operands.index_transposed: 0
      common.pe_operands.index_broadcast: 0
      common.pe_operands.primary_source: 0
      pe.quantization: 0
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
      ne.config.other: 0
      ne.config.pass_through: 0
      ne.config.max_pool: 0
      ne.rounding.mode: 0
      ne.quantization: 0
      kernel_dma.bias_config.enable: 0
      kernel_dma.channel_scale_config.enable: 0
      kernel_dma.palette_config.enable: 0
    evidence: observed
    source: probes
  two_scales:
    effect: unknown
    doc: The channels' scales stand in its place, and nothing shows whether it multiplies them
    when: {task.type: neural, ne.channel_scale: 1}
    expect: {ne.post_scale.value: [0, 1]}
    evidence: documented
    source: vane
  pairs:
    effect: unknown
    when: {task.type: neural, ne.mode: [convolve, max, bypass]}
    expect: {common.unicast.multiply_pairs: 0}
    evidence: observed
    source: probes
  weights:
    effect: unknown
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0}
    expect:
      kernel_dma.config.enable: 1
      ne.weight_config.sparse_binary: 0
      ne.weight_config.sparse_block_size: 0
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
  quantised:
    effect: assumed
    doc: It is read as another compiler writes it. No sample of Apple's sets it
    when: {task.type: neural, ne.mode: [convolve, multiply, max]}
    expect: {ne.channel_scale: 0, ne.bias_shift: 0, weights.zero_points: 0}
    evidence: documented
    source: vane
  odd_palettes:
    effect: assumed
    doc: Indices of this width are taken to be packed as the others are
    when: {task.type: neural, weights.palettized: 1}
    expect: {weights.palette_bits: [1, 2, 4, 6, 8]}
    evidence: documented
    source: vane
  comparing:
    effect: assumed
    doc: A comparison is taken to give 1 or 0
    when: {task.type: [pool, unary, binary, affine, reduce, reduce_binary]}
    expect: {pe.condition: [none, abs]}
    evidence: inferred
    source: conditions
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
