generation: h16
sources: {probes: 'anefw infer, on 83 probes, with names and roles from h13'}
grammar:
  evidence: inferred
  source: probes
  doc: 12235 bits describe the tasks searched, against 22375 with no grammar
  header_words: 9
  alignment: 16
  task_size: {word: 0, bits: '27:16'}
  records:
    dense:
      when: {bits: '31', value: 0}
      address: {bits: '14:0', scale: 4}
      count: {bits: '22:15', bias: 1}
      relocated: {bits: '29'}
      slot: {bits: '28:23'}
    scatter:
      when: {bits: '31', value: 1}
      address: {bits: '14:0', scale: 4}
      mask: {bits: '30:15'}
enums:
  task_type: {0: neural, 2: unary, 3: binary, 4: affine, 5: reduce, 6: reduce_binary}
  bits_16: {0: add_etc, 1: relu_etc}
  source1_l2_mode: {0: resident, 1: kept, 2: staged, 3: chained}
  bits_6: {0: conv_etc, 1: add_etc}
  element_size: {0: one_byte, 1: two_bytes, 3: four_bytes}
  pe_pool_mode: {0: sum, 1: average, 2: max, 3: min}
  pe_operation: {0: add, 1: multiply, 2: max, 3: min, 4: square_of_sum}
  pe_condition: {0: none, 1: abs}
  pe_activation: {0: none, 1: reciprocal, 2: rsqrt}
  pe_first_source: {0: plain, 1: negated}
  pe_second_source: {0: none, 2: plain, 3: negated}
  weights_format: {0: int8, 1: uint8, 2: fp16}
  op: {0: conv, 1: sigmoid}
  ne_mode: {0: convolve, 2: multiply, 3: max, 4: bypass}
  ne_activation: {0: none, 1: relu, 2: table}
  source1_memory_format: {0: uint8, 1: int8, 2: fp16, 3: fp32}
  bits_9: {0: add_etc, 1: conv_etc}
header:
  evidence: inferred
  source: probes
  registers:
    task:
      offset: 0x0
      fields:
        last_of_network_id: {bits: '0', doc: 'h13''s header.task.last_of_network_id: behaves alike'}
    word1: {offset: 0x4}
    task_2:
      offset: 0x8
      fields:
        last: {bits: '26', role: task.last, doc: 'h13''s header.task.last: behaves alike, as does header[4], header[8], 0x4148. task 0: op: matmul=0, add=1, add_scalar=1,
            conv=1, max=1, min=1, mul=1, mul_scalar=1, relu=1, sigmoid=1, sub=1 from bit 26, with support 83 (72 held out)'}
    word3: {offset: 0xc}
    control:
      offset: 0x10
      fields:
        source_location: {bits: '3', doc: 'h13''s header.control.source_location: behaves alike, as does header[2], 0x4104, 0x4148'}
    word5: {offset: 0x14}
    word6: {offset: 0x18}
    control_2:
      offset: 0x1c
      fields:
        dpc: {bits: '0', doc: 'h13''s header.control.dpc: behaves alike. task 0: op: add=0, add_scalar=0, conv=0, max=0, min=0, mul=0, mul_scalar=0, relu=0, sigmoid=0,
            sub=0, matmul=1 from bit 0, with support 83 (72 held out)'}
    slots:
      offset: 0x20
      fields:
        destination_location: {bits: '3', doc: 'h13''s header.control.destination_location: behaves alike, as does header[2], header[4], 0x4148, 0x592c. task 0: op:
            matmul=0, add=1, add_scalar=1, conv=1, max=1, min=1, mul=1, mul_scalar=1, relu=1, sigmoid=1, sub=1 from bit 3, with support 83 (72 held out)'}
        enabled_cores: {bits: '19:16', doc: 'h13''s header.slots.enabled_cores: behaves alike. task 0: op: add=0, add_scalar=0, max=0, min=0, mul=0, mul_scalar=0,
            sub=0, relu=1, sigmoid=1 from bit 18, with support 40 (31 held out)'}
blocks:
  common:
    base: 0x0
    evidence: inferred
    source: probes
    registers:
      input_size:
        offset: 0x4
        reset: 0x100
        fields:
          width: {bits: '14:0', role: input.width, doc: 'h13''s common.input_size.width: behaves alike. task 0: w from bit 0, with support 68 (66 held out). task
              1: m from bit 0, with support 14 (12 held out). task 0: k from bit 0, with support 14 (12 held out)'}
      input_size_2:
        offset: 0x8
        fields:
          height: {bits: '14:0', role: input.height, doc: 'h13''s common.input_size.height: behaves alike. task 0: h from bit 0, with support 69 (67 held out)'}
      input_channels:
        offset: 0xc
        fields:
          channels: {bits: '16:0', role: input.channels, doc: 'h13''s common.input_channels.channels: behaves alike. task 0: c from bit 0, with support 69 (67 held
              out). task 0: m from bit 0, with support 14 (12 held out). task 1: k from bit 0, with support 14 (12 held out)'}
      output_size:
        offset: 0x14
        reset: 0x100
        fields:
          width: {bits: '14:0', role: output.width, doc: 'h13''s common.output_size.width: behaves alike. task 0: w from bit 0, with support 39 (37 held out). task
              0: floor((w - kw) / stride) + 1 from bit 0 where pad in (valid), with support 22 (20 held out). task 1: m from bit 0, with support 14 (12 held out).
              task 0: ceil(w / stride) from bit 0 where pad in (same), with support 7 (5 held out). task 0: k from bit 0, with support 14 (12 held out)'}
      output_size_2:
        offset: 0x18
        fields:
          height: {bits: '14:0', role: output.height, doc: 'h13''s common.output_size.height: behaves alike. task 0: floor((h - kh) / stride) + 1 from bit 0 where
              pad in (valid), with support 22 (20 held out). task 0: h from bit 0, with support 40 (38 held out). task 0: ceil(h / stride) from bit 0 where pad in
              (same), with support 7 (5 held out)'}
      output_channels:
        offset: 0x1c
        fields:
          channels: {bits: '16:0', role: output.channels, doc: 'h13''s common.output_channels.channels: behaves alike. task 0: cout from bit 0, with support 29 (27
              held out). task 0: c from bit 0, with support 40 (38 held out). task 0: m from bit 0, with support 14 (12 held out). task 1: n from bit 0, with support
              14 (12 held out)'}
      groups:
        offset: 0x24
        reset: 0x1
        fields:
          count: {bits: '12:0', role: groups.count, doc: 'h13''s common.groups.count: behaves alike. task 0: batch from bit 0, with support 10 (8 held out)'}
          multiply_pairs: {bits: '15', doc: 'h13''s common.groups.multiply_pairs: placed by its neighbours; no probe shows it'}
      kernel:
        offset: 0x28
        reset: 0x5000a041
        fields:
          width: {bits: '4:0', role: kernel.width, doc: 'h13''s common.kernel.width: behaves alike. task 0: kw from bit 0, with support 28 (26 held out)'}
          height: {bits: '10:6', role: kernel.height, doc: 'h13''s common.kernel.height: behaves alike. task 0: kh from bit 6, with support 28 (26 held out)'}
          stride_x: {bits: '14:13', role: kernel.stride_x, doc: 'h13''s common.kernel.stride_x: behaves alike. task 0: stride from bit 13, with support 28 (26 held
              out)'}
          stride_y: {bits: '16:15', role: kernel.stride_y, doc: 'h13''s common.kernel.stride_y: behaves alike. task 0: stride from bit 15, with support 28 (26 held
              out)'}
          pad_left: {bits: '21:17', role: kernel.pad_left, doc: 'h13''s common.kernel.pad_left: behaves alike'}
          pad_top: {bits: '26:22', role: kernel.pad_top, doc: 'h13''s common.kernel.pad_top: behaves alike. task 0: ceil(kh * stride / 8) - 1 from bit 23, with support
              28 (26 held out); rivals: coincidence'}
      groups_2:
        offset: 0x30
        reset: 0x0
        fields:
          unicast: {bits: '14', role: groups.unicast, doc: 'h13''s common.groups.unicast: behaves alike, as does 0x4150, 0x4900, 0x4904, 0x5610'}
      tile:
        offset: 0x34
        fields:
          height: {bits: '14:0', role: task.tile_height, doc: 'h13''s common.tile.height: behaves alike. task 0: floor((h - kh) / stride) + 1 from bit 0 where pad
              in (valid), with support 22 (20 held out). task 0: ceil(h / stride) from bit 0 where pad in (same), with support 7 (5 held out)'}
      config:
        offset: 0x3c
        fields:
          type: {bits: '7:4', enum: task_type, role: task.type, doc: 'h13''s common.config.type: behaves alike. task 0: op: conv=0, matmul=0, relu=0, sigmoid=0, add_scalar=2,
              mul_scalar=2, add=3, max=3, min=3, mul=3, sub=3 from bit 4, with support 83 (72 held out)'}
          bits_16: {bits: '16', enum: bits_16, doc: 'task 0: op: add=0, add_scalar=0, max=0, min=0, mul=0, mul_scalar=0, sub=0, relu=1, sigmoid=1 from bit 16, with
              support 40 (31 held out)'}
          cores_log2: {bits: '21:19', role: task.cores_log2, doc: 'h13''s common.config.cores_log2: behaves alike'}
          context_switch_in: {bits: '22', doc: 'h13''s common.config.context_switch_in: placed by its neighbours; no probe shows it'}
          context_switch_out: {bits: '24', doc: 'h13''s common.config.context_switch_out: placed by its neighbours; no probe shows it'}
          double_buffer_accumulator: {bits: '26', doc: 'h13''s common.config.double_buffer_accumulator: placed by its neighbours; no probe shows it'}
          ne_transposed: {bits: '28', role: ne.transposed, doc: 'h13''s common.config.ne_transposed: behaves alike. task 0: op: add=0, add_scalar=0, conv=0, max=0,
              min=0, mul=0, mul_scalar=0, relu=0, sigmoid=0, sub=0, matmul=1 from bit 28, with support 83 (72 held out)'}
      kernel_2:
        offset: 0x40
        reset: 0x0
        fields:
          lanes_log2: {bits: '2:0', role: task.lanes_log2, doc: 'h13''s common.kernel.lanes_log2: behaves alike. task 0: floor(cout / 16) from bit 0 where pad in
              (same), with support 7 (5 held out); rivals: ceil(cout / 16) - 1, coincidence'}
      patch:
        offset: 0x44
        reset: 0x0
        fields:
          width_log2: {bits: '3:0', doc: 'h13''s common.patch.width_log2: behaves alike'}
          height_log2: {bits: '8:4', doc: 'h13''s common.patch.height_log2: behaves alike'}
      task_info:
        offset: 0x4c
        fields:
          task_id: {bits: '15:0', doc: 'h13''s common.task_info.task_id: behaves alike'}
          queue: {bits: '19:16', doc: 'h13''s common.task_info.queue: behaves alike'}
          network_id: {bits: '27:20', doc: 'h13''s common.task_info.network_id: behaves alike. task 0: op: add=0, add_scalar=0, max=0, min=0, mul=0, mul_scalar=0,
              sub=0, conv=1, matmul=1, relu=1, sigmoid=1 from bit 20, with support 83 (72 held out)'}
  l2:
    base: 0x4100
    evidence: inferred
    source: probes
    registers:
      source1_config:
        offset: 0x4
        fields:
          mode: {bits: '1:0', enum: source1_l2_mode, role: source1.l2_mode, doc: 'h13''s l2.source1_config.mode: behaves alike'}
          dependent: {bits: '3:2', doc: 'h13''s l2.source1_config.dependent: behaves alike, as does 0x4148'}
          alias_ne_source: {bits: '4', doc: 'h13''s l2.source1_config.alias_ne_source: behaves alike, as does 0x4148'}
          alias_ne_result: {bits: '5', doc: 'h13''s l2.source1_config.alias_ne_result: behaves alike'}
          interleave: {bits: '11:8', role: source1.l2_interleave, doc: 'h13''s l2.source1_config.interleave: behaves alike, as does 0x4148'}
          component_vector: {bits: '15:12', doc: 'h13''s l2.source1_config.component_vector: behaves alike, as does 0x4148'}
          channel_offset: {bits: '18:16', doc: 'h13''s l2.source1_config.channel_offset: behaves alike, as does 0x4148'}
          alias_pe_source: {bits: '20', doc: 'h13''s l2.source1_config.alias_pe_source: behaves alike, as does 0x4148'}
          alias_pe_result: {bits: '22', doc: 'h13''s l2.source1_config.alias_pe_result: behaves alike, as does 0x4148'}
      source1_config_2:
        offset: 0x8
        reset: 0x500130
        fields:
          source2_dma: {bits: '1', role: source2.dma, doc: 'h13''s l2.source1_config.source2_dma: behaves alike, as does 0x3c. task 0: op: add_scalar=0, conv=0, matmul=0,
              mul_scalar=0, relu=0, sigmoid=0, add=1, max=1, min=1, mul=1, sub=1 from bit 1, with support 83 (72 held out)'}
          bits_6: {bits: '6', enum: bits_6, doc: 'task 0: op: add_scalar=0, conv=0, matmul=0, mul_scalar=0, relu=0, sigmoid=0, add=1, max=1, min=1, mul=1, sub=1 from
              bit 6, with support 83 (72 held out)'}
      source1_base:
        offset: 0x10
        reset: 0x0
        fields:
          address: {bits: '20:4', scale: 16, role: source1.l2_base, doc: 'h13''s l2.source1_base.address: behaves alike'}
      source1_channel_stride:
        offset: 0x14
        reset: 0x10
        fields:
          bytes: {bits: '20:4', scale: 16, role: source1.l2_channel_stride, doc: 'h13''s l2.source1_channel_stride.bytes: behaves alike. task 0: ceil(w / 8) from
              bit 4, with support 29 (27 held out)'}
      source1_row_stride:
        offset: 0x18
        fields:
          bytes: {bits: '20:4', scale: 16, role: source1.l2_row_stride, doc: 'h13''s l2.source1_row_stride.bytes: behaves alike'}
      source1_depth_stride:
        offset: 0x1c
        fields:
          bytes: {bits: '20:4', scale: 16, role: source1.l2_depth_stride, doc: 'h13''s l2.source1_depth_stride.bytes: behaves alike, as does 0x4120. task 0: ceil(w
              / 8) * c from bit 4, with support 29 (27 held out)'}
      source1_group_stride:
        offset: 0x20
        reset: 0x0
        fields:
          bytes: {bits: '20:4', scale: 16, role: source1.l2_group_stride, doc: 'h13''s l2.source1_group_stride.bytes: behaves alike, as does 0x411c. task 0: ceil(w
              / 8) * c from bit 4, with support 29 (27 held out)'}
      source2_base:
        offset: 0x24
        reset: 0x0
        fields:
          address: {bits: '20:4', scale: 16, role: source2.l2_base, doc: 'h13''s l2.source2_base.address: behaves alike'}
      source2_channel_stride:
        offset: 0x28
        reset: 0x0
        fields:
          bytes: {bits: '20:4', scale: 16, role: source2.l2_channel_stride, doc: 'h13''s l2.source2_channel_stride.bytes: behaves alike'}
      source2_row_stride:
        offset: 0x2c
        reset: 0x0
        fields:
          bytes: {bits: '20:4', scale: 16, role: source2.l2_row_stride, doc: 'h13''s l2.source2_row_stride.bytes: behaves alike'}
      source2_depth_stride:
        offset: 0x30
        reset: 0x0
        fields:
          bytes: {bits: '20:4', scale: 16, role: source2.l2_depth_stride, doc: 'h13''s l2.source2_depth_stride.bytes: behaves alike, as does 0x4134'}
      source2_group_stride:
        offset: 0x34
        reset: 0x0
        fields:
          bytes: {bits: '20:4', scale: 16, role: source2.l2_group_stride, doc: 'h13''s l2.source2_group_stride.bytes: behaves alike, as does 0x4130'}
      destination_config:
        offset: 0x48
        fields:
          mode: {bits: '1:0', enum: source1_l2_mode, role: destination.l2_mode, doc: 'h13''s l2.destination_config.mode: behaves alike. task 0: op: matmul=0, add=1,
              add_scalar=1, conv=1, max=1, min=1, mul=1, mul_scalar=1, relu=1, sigmoid=1, sub=1 from bit 1, with support 83 (72 held out)'}
          buffer_mode: {bits: '3', doc: 'h13''s l2.destination_config.buffer_mode: behaves alike. task 0: op: matmul=0, add=1, add_scalar=1, conv=1, max=1, min=1,
              mul=1, mul_scalar=1, relu=1, sigmoid=1, sub=1 from bit 3, with support 83 (72 held out)'}
          alias_ne_source: {bits: '4', doc: 'h13''s l2.destination_config.alias_ne_source: behaves alike'}
          alias_ne_result: {bits: '5', doc: 'h13''s l2.destination_config.alias_ne_result: behaves alike'}
          element_size: {bits: '7:6', enum: element_size, doc: 'h13''s l2.destination_config.element_size: behaves alike'}
          interleave: {bits: '11:8', role: destination.l2_interleave, doc: 'h13''s l2.destination_config.interleave: behaves alike'}
          component_vector: {bits: '15:12', doc: 'h13''s l2.destination_config.component_vector: behaves alike'}
          channel_offset: {bits: '18:16', doc: 'h13''s l2.destination_config.channel_offset: behaves alike'}
          alias_pe_source: {bits: '20', doc: 'h13''s l2.destination_config.alias_pe_source: behaves alike'}
          alias_pe_result: {bits: '22', doc: 'h13''s l2.destination_config.alias_pe_result: behaves alike'}
      destination_base:
        offset: 0x4c
        reset: 0x0
        fields:
          address: {bits: '20:4', scale: 16, role: destination.l2_base, doc: 'h13''s l2.destination_base.address: behaves alike'}
      destination_channel_stride:
        offset: 0x50
        fields:
          bytes: {bits: '20:4', scale: 16, role: destination.l2_channel_stride, doc: 'h13''s l2.destination_channel_stride.bytes: behaves alike'}
  pe:
    base: 0x4500
    evidence: inferred
    source: probes
    registers:
      config:
        offset: 0x0
        reset: 0x0
        fields:
          pool_mode: {bits: '1:0', enum: pe_pool_mode, role: pe.pool_mode, doc: 'h13''s pe.config.pool_mode: behaves alike'}
          operation: {bits: '4:2', enum: pe_operation, role: pe.operation, doc: 'h13''s pe.config.operation: behaves alike. task 0: op: add=0, sub=0, mul=1, max=2,
              min=3 from bit 2, with support 28 (23 held out)'}
          relu: {bits: '5', doc: 'h13''s pe.config.relu: behaves alike'}
          condition: {bits: '6', enum: pe_condition, role: pe.condition, doc: 'h13''s pe.config.condition: behaves alike'}
          activation: {bits: '13:12', enum: pe_activation, role: pe.activation, doc: 'h13''s pe.config.activation: behaves alike'}
          first_source: {bits: '16', enum: pe_first_source, role: pe.first_source, doc: 'h13''s pe.config.first_source: behaves alike'}
          second_source: {bits: '19:18', enum: pe_second_source, role: pe.second_source, doc: 'h13''s pe.config.second_source: behaves alike. task 0: op: add=0, max=0,
              min=0, mul=0, sub=1 from bit 18, with support 28 (23 held out)'}
      bias_scale:
        offset: 0x4
        reset: 0x0
        fields:
          bias: {bits: '31:0', type: fp32, role: pe.bias, doc: 'h13''s pe.bias_scale.bias: behaves alike'}
      bias_scale_2:
        offset: 0x8
        reset: 0x3f800000
        fields:
          scale: {bits: '31:0', type: fp32, role: pe.scale, doc: 'h13''s pe.bias_scale.scale: behaves alike'}
  ne:
    base: 0x4900
    evidence: inferred
    source: probes
    registers:
      weight_config:
        offset: 0x0
        reset: 0x82
        fields:
          format: {bits: '1:0', enum: weights_format, role: weights.format, doc: 'h13''s ne.weight_config.format: behaves alike, as does 0x4c'}
          palettized: {bits: '2', role: weights.palettized, doc: 'h13''s ne.weight_config.palettized: behaves alike'}
          palette_bits: {bits: '7:4', doc: 'h13''s ne.weight_config.palette_bits: behaves alike'}
          sparse: {bits: '8', role: weights.sparse, doc: 'h13''s ne.weight_config.sparse: behaves alike. task 0: op: sigmoid=0, conv=1 from bit 8, with support 9
              (7 held out)'}
          reuse_across_groups: {bits: '10', role: weights.shared, doc: 'h13''s ne.weight_config.reuse_across_groups: behaves alike'}
          op: {bits: '16', enum: op, doc: 'task 0: op: conv=0, sigmoid=1 from bit 16, with support 9 (7 held out)'}
      config:
        offset: 0x4
        reset: 0x102000
        fields:
          mode: {bits: '2:0', enum: ne_mode, role: ne.mode, doc: 'h13''s ne.config.mode: behaves alike. task 0: op: conv=0, matmul=3, relu=3, sigmoid=3 from bit 2,
              with support 47 (43 held out)'}
          unit_kernel: {bits: '3', role: ne.unit_kernel, doc: 'h13''s ne.config.unit_kernel: behaves alike'}
          bias: {bits: '4', role: ne.bias, doc: 'h13''s ne.config.bias: behaves alike. task 0: bias from bit 4, with support 29 (27 held out)'}
          matrix_bias: {bits: '6', doc: 'h13''s ne.config.matrix_bias: behaves alike'}
          binary_point: {bits: '12:8', type: signed, role: ne.binary_point, doc: 'h13''s ne.config.binary_point: behaves alike'}
          channel_scale: {bits: '14', role: ne.channel_scale, doc: 'h13''s ne.config.channel_scale: behaves alike'}
          activation: {bits: '17:16', enum: ne_activation, role: ne.activation, doc: 'h13''s ne.config.activation: behaves alike. task 0: op: conv=0, matmul=0, relu=1,
              sigmoid=2 from bit 16, with support 47 (43 held out)'}
          argument_select: {bits: '23:20', doc: 'h13''s ne.config.argument_select: behaves alike'}
      post_scale:
        offset: 0x10
        reset: 0x0
        fields:
          value: {bits: '15:0', type: fp16, role: ne.post_scale, doc: 'h13''s ne.post_scale.value: behaves alike'}
          right_shift: {bits: '20:16', role: ne.post_shift, doc: 'h13''s ne.post_scale.right_shift: behaves alike'}
  block_4d00:
    base: 0x4d00
    evidence: inferred
    source: probes
    registers:
      r4d00: {offset: 0x0}
      r4d04: {offset: 0x4}
  source_dma:
    base: 0x4d00
    evidence: inferred
    source: probes
    registers:
      source1_config:
        offset: 0x8
        reset: 0x40022
        fields:
          cache_hint_reuse: {bits: '3:0', doc: 'h13''s source_dma.source1_config.cache_hint_reuse: behaves alike'}
          cache_hint_no_reuse: {bits: '7:4', doc: 'h13''s source_dma.source1_config.cache_hint_no_reuse: behaves alike, as does 0x4108, 0x4d68, 0x5908'}
          dependency_mode: {bits: '19:18', doc: 'h13''s source_dma.source1_config.dependency_mode: behaves alike, as does header[0]'}
      source2_config:
        offset: 0xc
        reset: 0x22
        fields:
          cache_hint_reuse: {bits: '3:0', doc: 'h13''s source_dma.source2_config.cache_hint_reuse: behaves alike'}
          cache_hint_no_reuse: {bits: '7:4', doc: 'h13''s source_dma.source2_config.cache_hint_no_reuse: behaves alike, as does 0x4d6c'}
      source1_base:
        offset: 0x10
        reset: 0x0
        fields:
          address: {bits: '31:6', scale: 64, role: source1.base, doc: 'h13''s source_dma.source1_base.address: behaves alike, as does 0x4d14'}
      r4d14: {offset: 0x14}
      source1_row_stride:
        offset: 0x18
        fields:
          bytes: {bits: '31:6', scale: 64, role: source1.row_stride, doc: 'h13''s source_dma.source1_row_stride.bytes: behaves alike. task 0: ceil(w / 32) from bit
              6, with support 68 (66 held out)'}
      source1_channel_stride:
        offset: 0x1c
        fields:
          bytes: {bits: '31:6', scale: 64, role: source1.channel_stride, doc: 'h13''s source_dma.source1_channel_stride.bytes: behaves alike. task 0: ceil(w / 32)
              * h from bit 6, with support 67 (65 held out). task 0: ceil(k / 32) from bit 6, with support 13 (11 held out)'}
      source1_group_stride:
        offset: 0x24
        fields:
          bytes: {bits: '31:6', scale: 64, role: source1.group_stride, doc: 'h13''s source_dma.source1_group_stride.bytes: behaves alike, as does 0x4d3c, 0x511c.
              task 0: ceil(h / 4) from bit 8, with support 10 (8 held out); rivals: floor(log2(h)), ceil(log2(h)) - 1, floor(h / c), coincidence'}
      source2_base:
        offset: 0x28
        reset: 0x0
        fields:
          address: {bits: '31:6', scale: 64, role: source2.base, doc: 'h13''s source_dma.source2_base.address: behaves alike, as does 0x4d2c, 0x5510, 0x5514, 0x5618'}
      r4d2c: {offset: 0x2c}
      source2_row_stride:
        offset: 0x30
        fields:
          bytes: {bits: '31:6', scale: 64, role: source2.row_stride, doc: 'h13''s source_dma.source2_row_stride.bytes: behaves alike. task 0: ceil(w / 32) from bit
              6, with support 27 (25 held out)'}
      source2_channel_stride:
        offset: 0x34
        fields:
          bytes: {bits: '31:6', scale: 64, role: source2.channel_stride, doc: 'h13''s source_dma.source2_channel_stride.bytes: behaves alike. task 0: ceil(w / 32)
              * h from bit 6, with support 27 (25 held out)'}
      source2_group_stride:
        offset: 0x3c
        fields:
          bytes: {bits: '31:6', scale: 64, role: source2.group_stride, doc: 'h13''s source_dma.source2_group_stride.bytes: behaves alike. task 0: input.batch_stride
              from bit 0, with support 8 (6 held out); rivals: output.batch_stride, source1.group_stride, source2.group_stride, destination.group_stride'}
      source1_format:
        offset: 0x68
        reset: 0x1002031
        fields:
          mode: {bits: '1:0', doc: 'h13''s source_dma.source1_format.mode: behaves alike, as does 0x4d6c'}
          truncate: {bits: '5:4', doc: 'h13''s source_dma.source1_format.truncate: behaves alike, as does 0x4d6c'}
          shift: {bits: '8', doc: 'h13''s source_dma.source1_format.shift: behaves alike, as does 0x4d6c'}
          memory_format: {bits: '13:12', enum: source1_memory_format, role: source1.memory_format, doc: 'h13''s source_dma.source1_format.memory_format: behaves alike,
              as does 0x4d6c'}
          channel_offset: {bits: '18:16', doc: 'h13''s source_dma.source1_format.channel_offset: behaves alike, as does 0x4d6c'}
          interleave: {bits: '27:24', role: source1.interleave, doc: 'h13''s source_dma.source1_format.interleave: behaves alike, as does 0x4d6c'}
          component_vector: {bits: '31:28', doc: 'h13''s source_dma.source1_format.component_vector: behaves alike, as does 0x4d6c'}
      source2_format:
        offset: 0x6c
        reset: 0x1000001
        fields:
          truncate: {bits: '5:4', doc: 'h13''s source_dma.source2_format.truncate: behaves alike, as does 0x4d0c'}
          shift: {bits: '8', doc: 'h13''s source_dma.source2_format.shift: placed by its neighbours; no probe shows it'}
          memory_format: {bits: '13:12', enum: source1_memory_format, role: source2.memory_format, doc: 'h13''s source_dma.source2_format.memory_format: placed by
              its neighbours; no probe shows it'}
  destination_dma:
    base: 0x5100
    evidence: inferred
    source: probes
    registers:
      destination_config:
        offset: 0x0
        reset: 0x1000030
        fields:
          buffer_mode: {bits: '0', doc: 'h13''s destination_dma.destination_config.buffer_mode: behaves alike, as does header[2], header[4], header[8], 0x4148'}
      destination_base:
        offset: 0x8
        reset: 0x0
        fields:
          address: {bits: '31:6', scale: 64, role: destination.base, doc: 'h13''s destination_dma.destination_base.address: behaves alike, as does 0x510c'}
      r510c: {offset: 0xc}
      destination_row_stride:
        offset: 0x10
        fields:
          bytes: {bits: '31:6', scale: 64, role: destination.row_stride, doc: 'h13''s destination_dma.destination_row_stride.bytes: behaves alike. task 0: ceil(w
              / 32) from bit 6, with support 39 (37 held out)'}
      destination_channel_stride:
        offset: 0x14
        fields:
          bytes: {bits: '31:6', scale: 64, role: destination.channel_stride, doc: 'h13''s destination_dma.destination_channel_stride.bytes: behaves alike. task 0:
              ceil(w / 32) * h from bit 6, with support 39 (37 held out). task 1: ceil(n / 32) from bit 6, with support 13 (11 held out)'}
      destination_group_stride:
        offset: 0x1c
        fields:
          bytes: {bits: '31:6', scale: 64, role: destination.group_stride, doc: 'h13''s destination_dma.destination_group_stride.bytes: behaves alike, as does 0x4d24,
              0x4d3c. task 0: ceil(h / 4) from bit 8, with support 10 (8 held out); rivals: floor(log2(h)), ceil(log2(h)) - 1, floor(h / c), coincidence'}
      destination_format:
        offset: 0x38
        reset: 0x1302031
        fields:
          mode: {bits: '1:0', doc: 'h13''s destination_dma.destination_format.mode: behaves alike'}
          truncate: {bits: '5:4', doc: 'h13''s destination_dma.destination_format.truncate: behaves alike'}
          shift: {bits: '8', doc: 'h13''s destination_dma.destination_format.shift: behaves alike'}
          memory_format: {bits: '13:12', enum: source1_memory_format, role: destination.memory_format, doc: 'h13''s destination_dma.destination_format.memory_format:
              behaves alike'}
          channel_offset: {bits: '18:16', doc: 'h13''s destination_dma.destination_format.channel_offset: behaves alike'}
          zero_pad_last: {bits: '20', doc: 'h13''s destination_dma.destination_format.zero_pad_last: behaves alike'}
          zero_pad_first: {bits: '21', doc: 'h13''s destination_dma.destination_format.zero_pad_first: behaves alike'}
          component_fill: {bits: '22', doc: 'h13''s destination_dma.destination_format.component_fill: behaves alike'}
          interleave: {bits: '27:24', role: destination.interleave, doc: 'h13''s destination_dma.destination_format.interleave: behaves alike'}
          component_vector: {bits: '31:28', doc: 'h13''s destination_dma.destination_format.component_vector: behaves alike'}
  kernel_dma:
    base: 0x5500
    evidence: inferred
    source: probes
    registers:
      config:
        offset: 0x0
        reset: 0x80
        fields:
          reuse_across_groups: {bits: '4', doc: 'h13''s kernel_dma.config.reuse_across_groups: placed by its neighbours; no probe shows it'}
          sparse: {bits: '5', doc: 'h13''s kernel_dma.config.sparse: behaves alike, as does 0x28. task 0: stride - 1 from bit 5, with support 29 (27 held out); rivals:
              ceil(log2(stride)), floor(log2(stride)), (stride > 1)'}
          enable: {bits: '6', doc: 'h13''s kernel_dma.config.enable: behaves alike. task 0: op: add=0, add_scalar=0, max=0, min=0, mul=0, mul_scalar=0, relu=0, sub=0,
              conv=1, sigmoid=1 from bit 6, with support 69 (59 held out)'}
          bits_9: {bits: '9', enum: bits_9, doc: 'task 0: op: add=0, add_scalar=0, max=0, min=0, mul=0, mul_scalar=0, relu=0, sub=0, conv=1, sigmoid=1 from bit 9,
              with support 69 (59 held out)'}
          bits_16: {bits: '16', enum: bits_9, doc: 'task 0: op: add=0, add_scalar=0, max=0, min=0, mul=0, mul_scalar=0, relu=0, sub=0, conv=1, sigmoid=1 from bit
              16, with support 69 (59 held out)'}
      r5510:
        offset: 0x10
        fields:
          address: {bits: '31:0', role: weights.base, doc: relocated against the slot in h13's header.weight_slots}
      r5514: {offset: 0x14}
      weight_config:
        offset: 0x20
        count: 16
        stride: 4
        reset: 0x20
        fields:
          enable: {bits: '0', role: weights.enable, doc: 'h13''s kernel_dma.weight_config[0].enable: behaves alike'}
      weight_offset:
        offset: 0x60
        count: 16
        stride: 4
        reset: 0x0
        fields:
          bytes: {bits: '31:6', scale: 64, role: weights.offset, doc: 'h13''s kernel_dma.weight_offset[0].bytes: behaves alike'}
      weight_size:
        offset: 0xa0
        count: 16
        stride: 4
        reset: 0x40
        fields:
          bytes: {bits: '31:6', scale: 64, role: weights.size, doc: 'h13''s kernel_dma.weight_size[0].bytes: behaves alike'}
      r5610: {offset: 0x110}
      r5614: {offset: 0x114}
      r5618: {offset: 0x118}
      r561c: {offset: 0x11c}
  block_5900:
    base: 0x5900
    evidence: inferred
    source: probes
    registers:
      r5900: {offset: 0x0}
      r5904: {offset: 0x4}
      r5908: {offset: 0x8}
      r5918: {offset: 0x18}
      r5928: {offset: 0x28}
      r592c: {offset: 0x2c}
assumed:
  evidence: inferred
  source: probes
  roles: {input.depth: 1, source1.format: fp16, destination.format: fp16, output.depth: 1, kernel.upsample_x: 1, kernel.upsample_y: 1, kernel.depth: 1, groups.unicast_inputs: 1,
    source1.broadcast_width: 0, source1.broadcast_height: 0, source1.broadcast_depth: 0, source1.broadcast_channels: 0, source2.broadcast_width: 0, source2.broadcast_height: 0,
    source2.broadcast_depth: 0, source2.broadcast_channels: 0, source1.transposed: 0, source2.transposed: 0, destination.transposed: 0, source1.relu: 0, kernel.padding_mode: zero,
    source2.relu: 0, destination.l2_group_stride: 0, pe.epsilon: 0.0, pe.pre_scale: 1.0, pe.final_scale: 1.0, weights.run_time: 0, ne.accumulator_bias: 0.0, source1.dma: 1,
    destination.dma: 1}
rules:
  no_tile:
    effect: hangs
    when:
      common.tile.height: [0]
    evidence: inferred
    source: probes
  no_groups:
    effect: hangs
    when:
      common.groups.count: [0]
    evidence: inferred
    source: probes
  no_table:
    effect: hangs
    when:
      common.config.type: [neural]
      ne.config.activation: [table]
      kernel_dma.config.enable: [0]
    evidence: inferred
    source: probes
  no_weights:
    effect: hangs
    when:
      common.config.type: [neural]
      ne.config.mode: [convolve]
      ne.config.unit_kernel: [0]
      kernel_dma.config.enable: [0]
    evidence: inferred
    source: probes
  row_overflows_l2:
    effect: hangs
    when:
      common.config.type: [neural]
      l2.source1_config.mode: [staged]
    expect:
      l2.source1_channel_stride.bytes: [1024, 128, 256, 32, 512, 64]
    shorter_than_row: [l2.source1_channel_stride.bytes]
    doc: A staged row fits its stride, or goes through a ring whose size is a power of two
    evidence: inferred
    source: probes
  any_task:
    effect: unknown
    expect:
      l2.source1_config.channel_offset: [0]
      l2.source1_config.component_vector: [0]
      l2.destination_config.channel_offset: [0]
      l2.destination_config.component_vector: [0]
    evidence: inferred
    source: probes
  source1_dma:
    effect: unknown
    when:
      l2.source1_config.mode: [kept, staged]
    expect:
      source_dma.source1_format.mode: [1]
      source_dma.source1_format.truncate: [3]
      source_dma.source1_format.shift: [0]
      source_dma.source1_format.channel_offset: [0]
      source_dma.source1_format.component_vector: [0]
    evidence: inferred
    source: probes
  source2_dma:
    effect: unknown
    when:
      common.config.type: [affine, binary, reduce_binary]
      l2.source1_config_2.source2_dma: [1]
    expect:
      source_dma.source2_format.truncate: [3]
      source_dma.source2_format.shift: [0]
    evidence: inferred
    source: probes
  planar_engine:
    effect: unknown
    when:
      common.config.type: [affine, binary, reduce, reduce_binary, unary]
    expect:
      common.kernel.width: [1]
      common.kernel.height: [1]
      pe.config.relu: [0]
    evidence: inferred
    source: probes
  neural_cores:
    effect: unknown
    when:
      common.config.type: [neural]
    expect:
      ne.config.binary_point: [-4, 0]
      ne.config.matrix_bias: [0]
    evidence: inferred
    source: probes
  accumulator:
    effect: unknown
    when:
      common.config.type: [neural]
      ne.config.mode: [convolve, max, multiply]
    expect:
      ne.config.binary_point: [-4]
      ne.weight_config.format: [fp16]
    evidence: inferred
    source: probes
  pairs:
    effect: unknown
    when:
      common.config.type: [neural]
      ne.config.mode: [bypass, convolve, max]
    expect:
      common.groups.multiply_pairs: [0]
    evidence: inferred
    source: probes
  weights:
    effect: unknown
    when:
      common.config.type: [neural]
      ne.config.mode: [convolve]
      ne.config.unit_kernel: [0]
    expect:
      kernel_dma.config.enable: [1]
    evidence: inferred
    source: probes
  table:
    effect: unknown
    when:
      common.config.type: [neural]
      ne.config.activation: [table]
    expect:
      ne.config.argument_select: [1]
      kernel_dma.config.enable: [1]
    evidence: inferred
    source: probes
  unproven_neural:
    effect: assumed
    when:
      common.config.type: [neural]
    expect:
      ne.post_scale.right_shift: [0]
      ne.weight_config.reuse_across_groups: [0]
    doc: No sample sets it, so it is taken to do what its name says
    evidence: inferred
    source: probes
  unproven_l2_interleave:
    effect: assumed
    when:
      l2.source1_config.mode: [resident]
    expect:
      l2.source1_config.interleave: [0, 1]
    doc: L2 is taken to interleave channels as a slot does
    evidence: inferred
    source: probes
