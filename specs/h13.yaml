# H13: the M1 family.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - Format 0 is uint8 and 1 is int8, as in memory, in every generation. The maps have int8 for 0. Shown by bools, and by
#   `less` with its weight of -1.
# - Bits 24:23 of the L2 source's config are source 2's mode, and 26:25 its `dependent`, also on H14. The map has a DMA
#   flag and compression, whose names remain. Shown by ResNet-50's chained adds and by RMS norm.
# - L2 has no interleave of its own, also on H14: it repeats the DMA's, here for both sources, and channels lie apart.
#   Shown by the strides of ResNet-50's tiles.
# - The source format is at 0x13838 and the pixel offsets at 0x13850, not 0x138a4 and 0x138bc. Tasks write nothing past
#   0x1386c.
# - 0x04, 0x18, 0x20, 0x2c, 0x30, the second source and most of the kernel DMA's tail are not padding. They hold what
#   H14's and H16's do for the same probe.
# - The NE's bias, the cache hints and the buffer modes have tinygrad's positions. Convolutions with a bias set bit 4,
#   not 5, and the hints then read as on H14.
# - Bits 1:0 of the PE's config are the pool mode, since bit 1 is set only for a maximum. The pre-scale is the high half
#   of 0x8808 and epsilon the low, where layer norm writes 1e-5.
generation: h13

sources:
  networks: compiler output for whole networks and their layers, in joshuaswarren/mil-hwx-compiler and aurora-silicon's fork
  linked_programs: aurora-silicon/mil-hwx-compiler at 073ed0b054, docs/ane/linked-programs.md
  load_grammar: aurora-silicon/mil-hwx-compiler at 31a4035eba, docs/ane/h16g-resnet50-load-grammar.md
  guide_21: sbryngelson/ane-guide at 9eb1afe95c, chapter 21
  omarchy_library: joshuaswarren/omarchy-ane, libane/ane_bind.h
  camera_046: aurora-silicon/mil-hwx-compiler at 073ed0b054, docs/ane/camera-046-reproducer.md
  probes: compiler output for the H13 probes in joshuaswarren/mil-hwx-compiler, and public M1 programs and kernels
  tinygrad: tinygrad/tinygrad at 9c6e507518, extra/accel/ane/lib/aneregs.json
  m1_tests: allbilly/ane, README.md and experimental/expt.md (register changes run on an M1)
  like_h14: analogy with H14, as in freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h14_register_map.md
  like_h16: analogy with H16, as in freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h16_register_map.md
  like_source1: analogy with the same register of source 1
  like_weights: analogy with the weights' registers, and the order of the fetches on H14 and H16
  h13_map: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/h13_register_map.md
  linux_driver: eiln/ane at 0dcea9976f, ane/src/ane_tm.c
  omarchy_driver: joshuaswarren/omarchy-ane, ane/src/ane_tm.c
  engine_map: eiln/ane at 33a61249d7, docs/tinygrad-corrections.md
  guide_30: sbryngelson/ane-guide at 9eb1afe95c, chapter 30
  guide_c: sbryngelson/ane-guide at 9eb1afe95c, appendix C.5

grammar:
  evidence: observed
  source: probes
  header_words: 10
  extra_header_word: {word: 6, bits: 24}
  alignment: 256
  next_offset: {word: 7, bits: 31:0}
  next_size: {word: 1, bits: 24:16, bias: 1}
  closing_block: destination_dma
  records:
    dense:
      address: {bits: 25:0}
      count: {bits: 31:26, bias: 1}

datapath:
  task_boundary: {value: 0x4000, evidence: observed, source: networks, doc: ResNet-50 skips to 0xc000. Whether crossing harms is unknown}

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
  source: h13_map
  registers:
    task:
      offset: 0x0
      evidence: observed
      source: probes
      fields:
        id: {bits: 15:0, role: task.id}
        network_id: {bits: 23:16, role: task.network_id, evidence: documented, source: tinygrad}
        last_of_network_id: {bits: 24, evidence: documented, source: tinygrad, doc: LNID}
        last: {bits: 25, role: task.last, doc: EON}
    timing:
      offset: 0x4
      fields:
        cycles: {bits: 15:0, doc: The compiler's estimate}
        next_size: {bits: 24:16, evidence: observed, source: probes, doc: "The next task's words, minus one"}
    log_events: {offset: 0x8, fields: {mask: {bits: 23:0}}}
    exceptions: {offset: 0xc, fields: {mask: {bits: 23:0}}}
    debug_log_events: {offset: 0x10, fields: {mask: {bits: 23:0}}}
    debug_exceptions: {offset: 0x14, fields: {mask: {bits: 23:0}}}
    control:
      offset: 0x18
      doc: The map does not expand the three-letter flags
      fields:
        no_abort: {bits: 8}
        skip: {bits: 9}
        kpc: {bits: 10}
        spl: {bits: 11}
        tsr: {bits: 12}
        spc: {bits: 13}
        dpc: {bits: 14}
        tse: {bits: 15}
        next_priority: {bits: 21:16}
        has_dependency: {bits: 24, evidence: observed, source: probes, doc: TDE. The header has an eleventh word}
        source_location: {bits: 28}
        destination_location: {bits: 29}
        queue_disable: {bits: 31}
    next: {offset: 0x1c, evidence: observed, source: probes, fields: {offset: {bits: 31:0, doc: Bytes from the start of the stream. 0 ends the chain}}}
    slots:
      offset: 0x20
      evidence: observed
      source: probes
      fields:
        source1: {bits: 4:0, role: source1.slot}
        source1_enable: {bits: 5}
        source2: {bits: 10:6, role: source2.slot}
        source2_enable: {bits: 11}
        destination: {bits: 16:12, role: destination.slot}
        destination_enable: {bits: 17}
        scratch: {bits: 22:18, evidence: documented, source: h13_map, doc: TBase}
        scratch_enable: {bits: 23, evidence: documented, source: h13_map}
        enabled_cores: {bits: 27:24, evidence: documented, source: h13_map, doc: "ENE. One more than cores_log2, or 0 without the NE"}
    weight_slots:
      offset: 0x24
      fields:
        weights: {bits: 4:0, role: weights.slot, evidence: observed, source: probes}
        weights_enable: {bits: 5, evidence: observed, source: probes}
        slot1: {bits: 10:6}
        slot1_enable: {bits: 11}
        slot2: {bits: 16:12}
        slot2_enable: {bits: 17}
        slot3: {bits: 22:18}
        slot3_enable: {bits: 23}
    dependency: {offset: 0x28, doc: Present only with has_dependency, fields: {task_id: {bits: 15:0}}}

blocks:
  common:
    base: 0x0
    evidence: observed
    source: probes
    registers:
      input_size:
        offset: 0x0
        fields:
          width: {bits: 14:0, role: input.width, evidence: hardware, source: m1_tests}
          height: {bits: 30:16, role: input.height}
      input_depth: {offset: 0x4, evidence: inferred, source: like_h14, fields: {depth: {bits: 14:0, role: input.depth}}}
      formats:
        offset: 0x8
        evidence: documented
        source: tinygrad
        fields:
          source1: {bits: 1:0, enum: format, role: source1.format}
          source2: {bits: 3:2, enum: format, role: source2.format, evidence: observed, source: probes}
          destination: {bits: 5:4, enum: format, role: destination.format}
      input_channels: {offset: 0xc, doc: Per group, fields: {channels: {bits: 16:0, role: input.channels}}}
      output_channels: {offset: 0x10, doc: Per group, fields: {channels: {bits: 16:0, role: output.channels}}}
      output_size:
        offset: 0x14
        fields:
          width: {bits: 14:0, role: output.width, evidence: hardware, source: m1_tests}
          height: {bits: 30:16, role: output.height}
      output_depth: {offset: 0x18, evidence: inferred, source: like_h14, fields: {depth: {bits: 14:0, role: output.depth}}}
      kernel:
        offset: 0x1c
        fields:
          width: {bits: 4:0, role: kernel.width}
          height: {bits: 9:5, role: kernel.height}
          lanes_log2: {bits: 12:10, role: task.lanes_log2, doc: OCGSize}
          stride_x: {bits: 14:13, role: kernel.stride_x}
          stride_y: {bits: 16:15, role: kernel.stride_y}
          pad_left: {bits: 21:17, role: kernel.pad_left}
          pad_top: {bits: 26:22, role: kernel.pad_top}
          upsample_x: {bits: 29:28, role: kernel.upsample_x, evidence: documented, source: tinygrad, doc: Ox}
          upsample_y: {bits: 31:30, role: kernel.upsample_y, evidence: documented, source: tinygrad, doc: Oy}
      kernel_3d:
        offset: 0x20
        evidence: inferred
        source: like_h16
        fields:
          depth: {bits: 4:0, role: kernel.depth}
          stride_z: {bits: 7:6}
          pad_front: {bits: 11:8}
          upsample_z: {bits: 14:13}
      groups:
        offset: 0x24
        fields:
          count: {bits: 12:0, role: groups.count}
          unicast: {bits: 14, role: groups.unicast, doc: Each output channel reads its own run of input channels}
          multiply_pairs: {bits: 15, evidence: documented, source: tinygrad, doc: ElemMultMode}
          unicast_inputs: {bits: 31:16, role: groups.unicast_inputs}
      tile: {offset: 0x28, fields: {height: {bits: 14:0, role: task.tile_height}}}
      patch:
        offset: 0x2c
        doc: The piece of a plane that the PE takes at a time
        fields:
          width_log2: {bits: 3:0}
          height_log2: {bits: 8:4}
      pe_operands:
        offset: 0x30
        fields:
          source1_broadcast_width: {bits: 0, role: source1.broadcast_width}
          source1_broadcast_height: {bits: 1, role: source1.broadcast_height, evidence: inferred, source: like_h16}
          source1_broadcast_depth: {bits: 2, role: source1.broadcast_depth, evidence: inferred, source: like_h16}
          source1_broadcast_channels: {bits: 3, role: source1.broadcast_channels}
          source2_broadcast_width: {bits: 4, role: source2.broadcast_width}
          source2_broadcast_height: {bits: 5, role: source2.broadcast_height, evidence: inferred, source: like_h16}
          source2_broadcast_depth: {bits: 6, role: source2.broadcast_depth, evidence: inferred, source: like_h16}
          source2_broadcast_channels: {bits: 7, role: source2.broadcast_channels}
          source1_transposed: {bits: 8, role: source1.transposed}
          source2_transposed: {bits: 9, role: source2.transposed}
          destination_transposed: {bits: 10, role: destination.transposed}
      config:
        offset: 0x34
        evidence: documented
        source: tinygrad
        fields:
          small_source: {bits: 2}
          type: {bits: 7:4, enum: task_type, role: task.type, evidence: observed, source: probes}
          shape_preferred: {bits: 10:8, doc: ShPref}
          shape_min: {bits: 14:12}
          shape_max: {bits: 18:16}
          cores_log2: {bits: 21:19, role: task.cores_log2, evidence: observed, source: probes, doc: ActiveNE}
          context_switch_in: {bits: 22}
          context_switch_out: {bits: 24}
          double_buffer_accumulator: {bits: 26}
          ne_transposed: {bits: 28, role: ne.transposed, evidence: observed, source: probes}
      task_info:
        offset: 0x38
        evidence: documented
        source: tinygrad
        fields:
          task_id: {bits: 15:0}
          queue: {bits: 19:16}
          network_id: {bits: 27:20}
      dpe: {offset: 0x3c, evidence: documented, source: tinygrad, fields: {category: {bits: 3:0}}}

  l2:
    base: 0x4800
    evidence: documented
    source: tinygrad
    registers:
      control:
        offset: 0x0
        fields:
          source1_relu: {bits: 0, role: source1.relu}
          padding_mode: {bits: 3:2, enum: padding_mode, role: kernel.padding_mode, doc: "Tasks that take a maximum have 1, and bilinear upsampling on H14 has 2"}
          source2_relu: {bits: 4, role: source2.relu, evidence: inferred, source: like_h14}
      source1_config:
        offset: 0x4
        doc: Both sources share it
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: source1.l2_mode, evidence: observed, source: probes}
          dependent: {bits: 3:2}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size}
          interleave: {bits: 11:8, role: source1.l2_interleave}
          component_vector: {bits: 15:12}
          channel_offset: {bits: 18:16}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
          source2_direct: {bits: 23, role: source2.l2_direct, evidence: observed, source: networks, doc: With the next bit it is source 2's mode}
          source2_dma: {bits: 24, role: source2.dma, evidence: observed, source: probes}
      source1_base: {offset: 0x8, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: source1.l2_base}}}
      source1_channel_stride: {offset: 0xc, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_channel_stride}}}
      source1_row_stride: {offset: 0x10, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_row_stride}}}
      source1_depth_stride: {offset: 0x14, evidence: inferred, source: like_h14, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_depth_stride}}}
      source1_group_stride: {offset: 0x18, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source1.l2_group_stride}}}
      source2_base: {offset: 0x1c, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: source2.l2_base}}}
      source2_channel_stride: {offset: 0x20, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_channel_stride}}}
      source2_row_stride: {offset: 0x24, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_row_stride}}}
      source2_depth_stride: {offset: 0x28, evidence: inferred, source: like_h14, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_depth_stride}}}
      source2_group_stride: {offset: 0x2c, evidence: inferred, source: like_h14, fields: {bytes: {bits: 20:4, scale: 16, role: source2.l2_group_stride}}}
      destination_config:
        offset: 0x30
        fields:
          mode: {bits: 1:0, enum: l2_mode, role: destination.l2_mode, evidence: observed, source: probes}
          buffer_mode: {bits: 3}
          alias_ne_source: {bits: 4}
          alias_ne_result: {bits: 5}
          element_size: {bits: 7:6, enum: element_size}
          interleave: {bits: 11:8, role: destination.l2_interleave}
          component_vector: {bits: 15:12}
          channel_offset: {bits: 18:16}
          alias_pe_source: {bits: 20}
          alias_pe_result: {bits: 22}
      destination_base: {offset: 0x34, evidence: observed, source: probes, fields: {address: {bits: 20:4, scale: 16, role: destination.l2_base}}}
      destination_channel_stride:
        offset: 0x38
        evidence: observed
        source: probes
        fields:
          bytes: {bits: 20:4, scale: 16, role: destination.l2_channel_stride}
      destination_row_stride: {offset: 0x3c, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_row_stride}}}
      destination_depth_stride:
        offset: 0x40
        evidence: inferred
        source: like_h14
        fields:
          bytes: {bits: 20:4, scale: 16, role: destination.l2_depth_stride}
      destination_group_stride: {offset: 0x44, evidence: observed, source: probes, fields: {bytes: {bits: 20:4, scale: 16, role: destination.l2_group_stride}}}

  pe:
    base: 0x8800
    evidence: observed
    source: probes
    registers:
      config:
        offset: 0x0
        fields:
          pool_mode: {bits: 1:0, enum: pool_mode, role: pe.pool_mode, doc: How a reduction combines values}
          operation: {bits: 4:2, enum: pe_operation, role: pe.operation, evidence: hardware, source: m1_tests}
          relu: {bits: 5, role: pe.clamp, evidence: observed, source: networks}
          condition: {bits: 6, enum: pe_condition, role: pe.condition}
          activation: {bits: 13:12, enum: pe_activation, role: pe.activation}
          first_source: {bits: 16, enum: first_source, role: pe.first_source}
          second_source: {bits: 19:18, enum: second_source, role: pe.second_source}
      bias_scale:
        offset: 0x4
        fields:
          bias: {bits: 15:0, type: fp16, role: pe.bias}
          scale: {bits: 31:16, type: fp16, role: pe.scale}
      pre_scale:
        offset: 0x8
        fields:
          epsilon: {bits: 15:0, type: fp16, role: pe.epsilon}
          pre_scale: {bits: 31:16, type: fp16, role: pe.pre_scale, doc: "Multiplies source 2, or a lone source"}
      final_scale: {offset: 0xc, fields: {final_scale: {bits: 31:0, type: fp32, role: pe.final_scale}}}

  ne:
    base: 0xc800
    evidence: documented
    source: tinygrad
    registers:
      weight_config:
        offset: 0x0
        fields:
          format: {bits: 1:0, enum: format, role: weights.format}
          palettized: {bits: 2, role: weights.palettized}
          palette_bits: {bits: 7:4, role: weights.palette_bits}
          sparse: {bits: 8, role: weights.sparse, evidence: observed, source: probes}
          reuse_across_groups: {bits: 10, role: weights.shared}
          run_time: {bits: 16, role: weights.run_time, evidence: observed, source: probes}
      config:
        offset: 0x4
        evidence: observed
        source: probes
        fields:
          mode: {bits: 2:0, enum: ne_mode, role: ne.mode}
          unit_kernel: {bits: 3, role: ne.unit_kernel, doc: KernelMode}
          bias: {bits: 4, role: ne.bias}
          matrix_bias: {bits: 6, evidence: documented, source: tinygrad}
          binary_point: {bits: 12:8, type: signed, role: ne.binary_point, evidence: documented, source: tinygrad, doc: "-4 for fp16"}
          channel_scale: {bits: 14, role: ne.channel_scale, evidence: documented, source: tinygrad, doc: PostScaleMode}
          activation: {bits: 17:16, enum: ne_activation, role: ne.activation, evidence: hardware, source: m1_tests}
          argument_select: {bits: 23:20, evidence: inferred, source: like_h16, doc: The compiler writes 1}
      matrix_bias: {offset: 0x8, fields: {value: {bits: 15:0}}}
      accumulator_bias:
        offset: 0xc
        fields:
          value: {bits: 15:0, type: fp16, role: ne.accumulator_bias}
          shift: {bits: 20:16}
      post_scale:
        offset: 0x10
        fields:
          value: {bits: 15:0, type: fp16, role: ne.post_scale, evidence: hardware, source: m1_tests}
          right_shift: {bits: 20:16, role: ne.post_shift}

  source_dma:
    base: 0x13800
    evidence: documented
    source: tinygrad
    registers:
      source1_config:
        offset: 0x0
        fields:
          enable: {bits: 0, role: source1.dma, evidence: observed, source: probes, doc: "Also set when only source 2 is fetched: source 1's L2 mode is then resident"}
          crh: {bits: 5:4}
          cache_hint: {bits: 9:6}
          cache_hint_reuse: {bits: 13:10}
          cache_hint_no_reuse: {bits: 17:14}
          dependency_mode: {bits: 19:18}
      source2_config:
        offset: 0x4
        evidence: inferred
        source: like_source1
        fields:
          crh: {bits: 5:4}
          cache_hint: {bits: 9:6}
          cache_hint_reuse: {bits: 13:10}
          cache_hint_no_reuse: {bits: 17:14}
          dependency_mode: {bits: 19:18}
      source1_base: {offset: 0x8, evidence: hardware, source: m1_tests, fields: {address: {bits: 31:6, scale: 64, role: source1.base}}}
      source1_row_stride: {offset: 0xc, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.row_stride}}}
      source1_channel_stride: {offset: 0x10, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.channel_stride}}}
      source1_depth_stride: {offset: 0x14, fields: {bytes: {bits: 31:6, scale: 64, role: source1.depth_stride}}}
      source1_group_stride: {offset: 0x18, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source1.group_stride}}}
      source2_base: {offset: 0x1c, evidence: observed, source: probes, fields: {address: {bits: 31:6, scale: 64, role: source2.base}}}
      source2_row_stride: {offset: 0x20, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.row_stride}}}
      source2_channel_stride: {offset: 0x24, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: source2.channel_stride}}}
      source2_depth_stride: {offset: 0x28, evidence: inferred, source: like_source1, fields: {bytes: {bits: 31:6, scale: 64, role: source2.depth_stride}}}
      source2_group_stride: {offset: 0x2c, evidence: inferred, source: like_source1, fields: {bytes: {bits: 31:6, scale: 64, role: source2.group_stride}}}
      source1_format:
        offset: 0x38
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 5:4}
          shift: {bits: 8}
          memory_format: {bits: 13:12, enum: memory_format, role: source1.memory_format}
          channel_offset: {bits: 18:16}
          interleave: {bits: 27:24, role: source1.interleave}
          component_vector: {bits: 31:28}
      source2_format:
        offset: 0x3c
        evidence: inferred
        source: like_source1
        doc: "Its mode and interleave bits are zero in every task, and source 1's apply"
        fields:
          truncate: {bits: 5:4}
          shift: {bits: 8}
          memory_format: {bits: 13:12, enum: memory_format, role: source2.memory_format}
      pixel_offset: {offset: 0x50, count: 4, fields: {pixels: {bits: 15:0}}}

  destination_dma:
    base: 0x17800
    evidence: documented
    source: tinygrad
    registers:
      destination_config:
        offset: 0x0
        fields:
          enable: {bits: 0, role: destination.dma, evidence: observed, source: probes}
          crh: {bits: 5:4}
          cache_hint: {bits: 9:6}
          buffer_mode: {bits: 26, doc: L2BfrMode}
          bypass_end_of_write: {bits: 27, doc: BypassEOW}
      destination_base: {offset: 0x4, evidence: hardware, source: m1_tests, fields: {address: {bits: 31:6, scale: 64, role: destination.base}}}
      destination_row_stride: {offset: 0x8, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.row_stride}}}
      destination_channel_stride: {offset: 0xc, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.channel_stride}}}
      destination_depth_stride: {offset: 0x10, fields: {bytes: {bits: 31:6, scale: 64, role: destination.depth_stride}}}
      destination_group_stride: {offset: 0x14, evidence: observed, source: probes, fields: {bytes: {bits: 31:6, scale: 64, role: destination.group_stride}}}
      destination_format:
        offset: 0x18
        fields:
          mode: {bits: 1:0}
          truncate: {bits: 5:4}
          shift: {bits: 8}
          memory_format: {bits: 13:12, enum: memory_format, role: destination.memory_format}
          channel_offset: {bits: 18:16}
          zero_pad_last: {bits: 20}
          zero_pad_first: {bits: 21}
          component_fill: {bits: 22}
          interleave: {bits: 27:24, role: destination.interleave}
          component_vector: {bits: 31:28}

  kernel_dma:
    base: 0x1f800
    evidence: inferred
    source: like_weights
    registers:
      config:
        offset: 0x0
        evidence: observed
        source: probes
        fields:
          reuse_across_groups: {bits: 4, evidence: inferred, source: like_h14}
          sparse: {bits: 5}
          enable: {bits: 6}
      weight_config:
        offset: 0x8
        count: 16
        evidence: documented
        source: tinygrad
        fields:
          enable: {bits: 0, role: weights.enable, evidence: observed, source: probes}
          crh: {bits: 5:4}
          cache_hint: {bits: 9:6}
          prefetch: {bits: 28}
      weight_offset:
        offset: 0x48
        count: 16
        reset: 0
        evidence: observed
        source: probes
        doc: From the start of the weights' slot
        fields:
          bytes: {bits: 31:6, scale: 64, role: weights.offset}
      weight_size:
        offset: 0x88
        count: 16
        reset: 0x40
        evidence: observed
        source: probes
        doc: "With the table, which leads the weights of each core"
        fields:
          bytes: {bits: 31:6, scale: 64, role: weights.size}
      bias_config:
        offset: 0xc8
        doc: No sample enables this fetch or the next three
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 9:6}
      channel_scale_config:
        offset: 0xcc
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 9:6}
      palette_config:
        offset: 0xd0
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 9:6}
      table_config:
        offset: 0xd4
        fields:
          enable: {bits: 0}
          cache_hint: {bits: 9:6}
      bias_offset: {offset: 0xd8, fields: {bytes: {bits: 31:6, scale: 64}}}
      channel_scale_offset: {offset: 0xdc, fields: {bytes: {bits: 31:6, scale: 64}}}
      palette_offset: {offset: 0xe0, fields: {bytes: {bits: 31:6, scale: 64}}}
      table_offset: {offset: 0xe4, fields: {bytes: {bits: 31:6, scale: 64}}}
      bias_size: {offset: 0xe8, fields: {bytes: {bits: 31:6, scale: 64}}}
      channel_scale_size: {offset: 0xec, fields: {bytes: {bits: 31:6, scale: 64}}}
      palette_size: {offset: 0xf0, fields: {bytes: {bits: 31:6, scale: 64}}}
      table_size: {offset: 0xf4, fields: {bytes: {bits: 31:6, scale: 64}}}

engine: {offset: 0x1c04000, evidence: documented, source: engine_map}

mmio:
  task_manager:
    base: 0x20000
    evidence: documented
    source: linux_driver
    registers:
      address: {offset: 0x0, fields: {address: {bits: 31:0}}, doc: The first task's address}
      info: {offset: 0x4, fields: {task_count: {bits: 15:0}, first_size: {bits: 24:16, doc: "Words, minus one"}}}
      push: {offset: 0x8, fields: {priority: {bits: 4:0}, queue: {bits: 10:8}}}
      queue_enable: {offset: 0xc, fields: {enable: {bits: 12}}}
      event_count: {offset: 0x14, count: 2, stride: 0x14, doc: Events that wait on each interrupt line}
      event_info:
        offset: 0x18
        count: 2
        stride: 0x14
        source: omarchy_driver
        fields: {last_task: {bits: 15:0}, network_id: {bits: 23:16}, type: {bits: 31:24, doc: 5 when a request has finished}}
      event_word1: {offset: 0x1c, count: 2, stride: 0x14, doc: Read for each event; its meaning is unknown}
      event_time: {offset: 0x20, count: 2, stride: 0x14}
      event_word3: {offset: 0x24, count: 2, stride: 0x14, doc: Read for each event; its meaning is unknown}
      committed: {offset: 0x44}
      status: {offset: 0x54, fields: {idle: {bits: 0}}}
      error: {offset: 0x58, count: 3}
      interrupt_enable1: {offset: 0x68}
      interrupt_acknowledge: {offset: 0x6c}
      interrupt_enable2: {offset: 0x70}
  task_queue:
    base: 0x21000
    count: 8
    stride: 0x148
    evidence: documented
    source: linux_driver
    registers:
      status: {offset: 0x0, fields: {in_use: {bits: 0}}}
      priority: {offset: 0x10, fields: {priority: {bits: 4:0}}}
      vacant: {offset: 0x14}
      info: {offset: 0x1c}
      slot: {offset: 0x20, count: 32, fields: {address: {bits: 31:0}}, doc: The address of each slot}
      network: {offset: 0xa0, fields: {valid: {bits: 0}, network_id: {bits: 15:8}}}
      second_size: {offset: 0xa4, doc: "A second set, which the driver names and does not use"}
      second_address: {offset: 0xa8}
      second_slot: {offset: 0xac, count: 32}
      second_network: {offset: 0x12c}
      size: {offset: 0x130, fields: {first_size: {bits: 24:16, doc: "The first task's words, minus one"}}}
      address: {offset: 0x134, fields: {address: {bits: 31:0}}, doc: The first task's address}

commands:
  m1_wire:
    evidence: documented
    source: guide_30
    doc: >-
      Disputed. The firmware's table of names can be read one record off, and five of these six ids are the next
      name's in the H14 table. The kext is reported to send 0 as START
    ids:
      0x0: CSNE_CMD_DEBUG_COMMAND_DATA_CHECK
      0x2d: CSNE_CMD_CH_DATA_FILE_LOAD2
      0x204: CSNE_CMD_PROCEDURE_CALL
      0x404: CSNE_CMD_RETURN_PROCESS_ID
      0x7000: CSNE_CMD_INFERENCE_CALL
      0xff00: CSNE_CMD_BACK_CHANNEL_RPC
  m1_name_order:
    evidence: documented
    source: guide_c
    doc: Places in the firmware's list of names. The source numbers commands by them, but they are not the ids in messages
    ids:
      0x00: CSNE_CMD_STOP
      0x01: CSNE_CMD_RESET
      0x02: CSNE_CMD_CONFIG_GET
      0x03: CSNE_CMD_PRINT_ENABLE
      0x04: CSNE_CMD_REG_FILE_LOAD
      0x05: CSNE_CMD_BUILDINFO
      0x06: CSNE_CMD_TIMEPROFILE_START
      0x07: CSNE_CMD_TIMEPROFILE_STOP
      0x08: CSNE_CMD_TIMEPROFILE_SHOW
      0x09: CSNE_CMD_FW_RUN_MODE
      0x0a: CSNE_CMD_POWER_DOWN
      0x0b: CSNE_CMD_SET_SNE_PMU_BASE
      0x0c: CSNE_CMD_SET_SNE_RPC_CHECK_CMD
      0x0d: CSNE_CMD_RPC_ENABLE
      0x0e: CSNE_CMD_PLATFORM_INFO
      0x0f: CSNE_CMD_BOOT
      0x10: CSNE_CMD_PING
      0x11: CSNE_CMD_CONFIG_GET_EXT
      0x12: CSNE_CMD_POWER_DEVICE_ON
      0x13: CSNE_CMD_POWER_DEVICE_OFF
      0x14: CSNE_CMD_IPC_ENDPOINT_SET
      0x15: CSNE_CMD_IPC_ENDPOINT_UNSET
      0x16: CSNE_CMD_CH_INFO_GET
      0x17: CSNE_CMD_CH_BUFFER_RECYCLE_MODE_SET
      0x18: CSNE_CMD_CH_BUFFER_RECYCLE_START
      0x19: CSNE_CMD_CH_BUFFER_RECYCLE_STOP
      0x1a: CSNE_CMD_CH_BUFFER_RETURN
      0x1b: CSNE_CMD_CH_BUFFER_POOL_CONFIG_GET
      0x1c: CSNE_CMD_CH_BUFFER_POOL_CONFIG_SET
      0x1d: CSNE_CMD_CH_DATA_FILE_LOAD
      0x1e: CSNE_CMD_CH_PROPERTY_WRITE
      0x1f: CSNE_CMD_CH_PROPERTY_READ
      0x20: CSNE_CMD_TRACE_ENABLE
      0x21: CSNE_CMD_RESOURCE_INFO_GET
      0x22: CSNE_CMD_STATS_BUFFER_SIZE_GET
      0x23: CSNE_CMD_SUSPEND
      0x24: CSNE_CMD_DSID_SET
      0x25: CSNE_CMD_MCACHE_SIZE_GET
      0x26: CSNE_CMD_SECURE_MODE_START
      0x27: CSNE_CMD_SECURE_MODE_STOP
      0x28: CSNE_CMD_SET_SNE_PMU_BASE2
      0x29: CSNE_CMD_IPC_ENDPOINT_SET2
      0x2a: CSNE_CMD_IPC_ENDPOINT_UNSET2
      0x2b: CSNE_CMD_CH_DATA_FILE_LOAD2
      0x2c: CSNE_CMD_SET_DYNAMIC_POWERGATE
      0x2d: CSNE_CMD_ANE_DEFAULT_SETTING_SET
      0x2e: CSNE_CMD_INIT_SHARED_EVENT_INFO
      0x2f: CSNE_CMD_EXCLAVE_MODE_START
      0x30: CSNE_CMD_EXCLAVE_MODE_STOP
      0x31: CSNE_CMD_QUIESCE_STATE
      0x32: CSNE_CMD_CPU_LOAD_GET
      0x33: CSNE_CMD_SECURE_MODE_RESUME_TRANSITION
      0x34: CSNE_CMD_CH_ERROR_NOTIFICATION
      0x35: CSNE_CMD_CH_POWER_CONTROL
      0x36: CSNE_CMD_CH_SIGNPOST_NOTIFICATION
      0x37: CSNE_CMD_CH_SIGNPOST_NOTIFICATION_GROUP
      0x38: CSNE_CMD_CH_RESET_NOTIFICATION
      0x39: CSNE_CMD_CH_SIGNPOST64_NOTIFICATION
      0x3a: CSNE_CMD_CH_SIGNPOST64_NOTIFICATION_GROUP
      0x3b: CSNE_CMD_CPU_LOAD_NOTIFICATION
      0x3c: CSNE_CMD_TM_SYNC_ERR_NOTIFICATION
      0x3d: CSNE_CMD_LOAD_PROGRAM
      0x3e: CSNE_CMD_UNLOAD_PROGRAM
      0x3f: CSNE_CMD_CREATE_PROCESS
      0x40: CSNE_CMD_TERMINATE_PROCESS
      0x41: CSNE_CMD_PROCEDURE_CALL
      0x42: CSNE_CMD_LOAD_AFPP
      0x43: CSNE_CMD_UNLOAD_AFPP
      0x44: CSNE_CMD_PROGRAM_INTERFACE_VERSION_CHECK
      0x45: CSNE_CMD_PROCEDURE_CALL_CACHE_REQUEST
      0x46: CSNE_CMD_PROCEDURE_CALL_TRIGGER_CACHE_REQUEST
      0x47: CSNE_CMD_PROCEDURE_CALL_RECYCLE_OUTPUT_BUFFER
      0x48: CSNE_CMD_PROCEDURE_CALL_INVALIDATE_CACHE_REQUEST
      0x49: CSNE_CMD_PROCEDURE_CALL_WITH_CUSTOM_BARS
      0x4a: CSNE_CMD_PREMAP_BUFFER
      0x4b: CSNE_CMD_PROCEDURE_CALL_CACHE_REQUEST_WITH_CUSTOM_BARS
      0x4c: CSNE_CMD_PROCEDURE_CALL_CACHE_REQUEST_WITH_SHARED_EVENTS
      0x4d: CSNE_CMD_FORCE_DISABLE_CACHE_REQUESTS
      0x4e: CSNE_CMD_PROCEDURE_CALL_WITH_SIGNAL_EVENTS
      0x4f: CSNE_CMD_SET_ACTIVE_CACHE_REQUEST_IN_GROUP
      0x50: CSNE_CMD_PROGRAM_EVENT
      0x51: CSNE_CMD_USER_EVENT
      0x52: CSNE_CMD_DBG_EVENT
      0x53: CSNE_CMD_DATA_CHAINING_EVENT
      0x54: CSNE_CMD_PREFETCH_DSID_EVENT
      0x55: CSNE_CMD_SECURE_MODE_EVENT
      0x56: CSNE_CMD_REQUEST_PROGRAM_ID
      0x57: CSNE_CMD_RETURN_PROGRAM_ID
      0x58: CSNE_CMD_REQUEST_PROCESS_ID
      0x59: CSNE_CMD_RETURN_PROCESS_ID
      0x5a: CSNE_CMD_INFERENCE_CALL
      0x5b: CSNE_CMD_BACK_CHANNEL_RPC
      0x5c: CSNE_CMD_DEBUG_COMMAND_DATA_CHECK

# What hangs the chip, and the values beyond which no sample shows what a task does.
rules:
  fetch_without_wait:
    effect: fails
    doc: An M1 Pro read stale data without the wait
    check: fetch_without_wait
    reads:
      source1: source_dma.source1_config.dependency_mode
      source2: source_dma.source1_config.dependency_mode
    evidence: hardware
    source: linked_programs
  weights_without_wait:
    effect: fails
    doc: The header must name the task that writes the weights, or a later one
    check: weights_without_wait
    reads: {waits: header.control.has_dependency, task: header.dependency.task_id, id: task.id}
    evidence: observed
    source: probes
  l2_without_wait:
    effect: fails
    doc: A source follows the NE (1) or the PE (2) as it writes, or waits until that engine has finished
    check: l2_without_wait
    reads:
      source1_follows: l2.source1_config.dependent
      source1_ne: l2.source1_config.alias_ne_result
      source1_pe: l2.source1_config.alias_pe_result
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
  ragged_result_without_tile:
    effect: fails
    doc: A 3x3 convolution of width 35 failed so on an M1; the cause was not isolated. Apple's has other shapes, or a tile for its result
    when:
      task.type: neural
      ne.mode: convolve
      kernel.width: 3
      kernel.height: 3
      groups.unicast: 0
      common.config.shape_max: 1
      destination.dma: 1
      l2.destination_config.buffer_mode: 1
      destination.l2_channel_stride: 0
      output.width: [33, 34, 35, 36, 37, 38, 39, 40]
    evidence: inferred
    source: camera_046
  stride_past_buffer:
    effect: fails
    doc: The Linux library refuses the program
    check: stride_past_buffer
    reads:
      source1_depth: source1.depth_stride
      source1_group: source1.group_stride
      result_depth: destination.depth_stride
      result_group: destination.group_stride
    evidence: documented
    source: omarchy_library
  no_tile:
    effect: hangs
    when: {task.tile_height: 0}
    evidence: hardware
    source: m1_tests
  no_input_depth:
    effect: hangs
    when: {input.depth: 0}
    evidence: hardware
    source: m1_tests
  no_output_depth:
    effect: hangs
    when: {output.depth: 0}
    evidence: hardware
    source: m1_tests
  no_kernel:
    effect: hangs
    when: {task.type: neural, common.kernel: 0}
    evidence: hardware
    source: m1_tests
  no_groups:
    effect: hangs
    when: {groups.count: 0}
    evidence: hardware
    source: m1_tests
  no_source_format:
    effect: hangs
    when: {source1.l2_mode: staged, source_dma.source1_format: 0}
    evidence: hardware
    source: m1_tests
  no_destination_format:
    effect: hangs
    when: {destination.dma: 1, destination_dma.destination_format: 0}
    evidence: hardware
    source: m1_tests
  no_table:
    effect: hangs
    when: {task.type: neural, ne.activation: table, kernel_dma.config.enable: 0}
    evidence: hardware
    source: m1_tests
  no_weights:
    effect: hangs
    when: {task.type: neural, ne.mode: convolve, ne.unit_kernel: 0, kernel_dma.config.enable: 0}
    evidence: hardware
    source: m1_tests
  patch_without_pe:
    effect: hangs
    when: {task.type: neural}
    expect: {common.patch: 0}
    evidence: hardware
    source: m1_tests
  row_overflows_l2:
    effect: hangs
    doc: A copy's staged row fits its stride, or goes through a ring whose size is a power of two. Convolutions stage parts of rows
    when: {task.type: neural, ne.mode: bypass, source1.l2_mode: staged, source1.format: fp16, source1.interleave: 1}
    shorter_than_row: source1.l2_channel_stride
    expect: {source1.l2_channel_stride: [32, 64, 128, 256, 512, 1024]}
    evidence: hardware
    source: m1_tests
  source_never_arrives:
    effect: hangs
    when: {source1.dma: 0}
    expect: {source1.l2_mode: [resident, chained]}
    evidence: hardware
    source: m1_tests
  result_never_leaves:
    effect: hangs
    when: {destination.dma: 1}
    expect: {destination.l2_mode: [staged, kept]}
    evidence: hardware
    source: m1_tests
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
      header.control.skip: 0
      l2.source1_config.channel_offset: 0
      l2.source1_config.component_vector: 0
      l2.destination_config.channel_offset: 0
      l2.destination_config.component_vector: 0
    evidence: observed
    source: probes
  source1_dma:
    effect: unknown
    when: {source1.l2_mode: [staged, kept]}
    expect:
      source_dma.source1_format.shift: 0
      source_dma.source1_format.channel_offset: 0
      source_dma.source1_format.component_vector: 0
      header.slots.source1_enable: 1
      source_dma.pixel_offset: 0
    evidence: observed
    source: probes
  source2_dma:
    effect: unknown
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 1, source2.l2_direct: 0}
    expect: {source_dma.source2_format.truncate: 3, source_dma.source2_format.shift: 0, header.slots.source2_enable: 1}
    evidence: observed
    source: probes
  source2_kept:
    effect: unknown
    when: {task.type: [binary, affine, reduce_binary], source2.dma: 0, source2.l2_direct: 1}
    expect: {source_dma.source2_format.truncate: 3, source_dma.source2_format.shift: 0, header.slots.source2_enable: 1}
    evidence: observed
    source: probes
  destination_dma:
    effect: unknown
    when: {destination.dma: 1}
    expect:
      destination_dma.destination_format.shift: 0
      destination_dma.destination_format.channel_offset: 0
      destination_dma.destination_format.component_vector: 0
      header.slots.destination_enable: 1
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
      ne.config.other: 0
      kernel_dma.bias_config.enable: 0
      kernel_dma.channel_scale_config.enable: 0
      kernel_dma.palette_config.enable: 0
      kernel_dma.table_config.enable: 0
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
    expect: {kernel_dma.config.enable: 1, header.weight_slots.weights_enable: 1}
    evidence: observed
    source: probes
  table:
    effect: unknown
    when: {task.type: neural, ne.activation: table}
    expect: {ne.config.argument_select: 1, kernel_dma.config.enable: 1, header.weight_slots.weights_enable: 1}
    evidence: hardware
    source: m1_tests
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
