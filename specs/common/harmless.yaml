# The bits that cannot change what a task computes, in every generation that has them. docs/specs.md describes the keys.
# A field that the task's operation holds counts there, even if it is listed here.
# A bit is listed only if a chip ran alike without it, a map says what it does, or a program that sets it runs rightly.
# The last kind of evidence covers only the bits and values that such programs have.
sources:
  programs: compiler output for H13 to H18 in joshuaswarren/mil-hwx-compiler and its fork, whose results are right without these bits
  m1_tests: allbilly/ane, README.md and experimental/expt.md (register changes run on an M1)
  maps: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump

harmless:
  bookkeeping:
    doc: They number, time and log tasks
    evidence: documented
    source: maps
    fields: [task.id, task.last, header.task, header.timing, header.log_events, header.exceptions, header.debug_log_events,
      header.debug_exceptions, common.task_info, common.dpe, kernel_dma.config.last_task, kernel_dma.config.kernel_id]
  waiting:
    doc: They say when a task may start or be interrupted. Here each task runs after the one before has finished
    evidence: observed
    source: programs
    fields: [header.control.no_abort, header.control.spl, header.control.tsr, header.control.spc,
      header.control.dpc, header.control.tse, header.control.source_location,
      header.control.destination_location, header.dependency, header.live_outs,
      header.slots.scratch_enable, "common.config@23",
      l2.source1_config.dependent,
      source_dma.source1_config.dependency_mode, source_dma.source2_config.dependency_mode,
      source_dma.source1_config.dependency_interval, source_dma.source2_config.dependency_interval]
  ordering:
    doc: They too say when a task may start, though no sample sets them
    evidence: documented
    source: maps
    fields: [header.control.next_priority, l2.control.barrier, l2.control.barrier_index, l2.source2_config.dependent]
  waiting_for_source2:
    doc: Despite its name, this is the second source's `dependent`
    evidence: observed
    source: programs
    when: {source2.l2_direct: [0, 1], l2.source1_config.compression: 1}
    fields: l2.source1_config.compression
  dma_tags:
    doc: These bits follow a transfer's place among the program's other transfers, and not what it moves
    evidence: observed
    source: programs
    fields: ["source_dma.source1_config@23:16", "source_dma.source2_config@23:16", "destination_dma.destination_config@28:16",
      "destination_dma.destination_config@30"]
  caching:
    doc: They steer caches and prefetching
    evidence: documented
    source: maps
    fields: ["cache_dma.*", "source_dma.source1_config@15:4", "source_dma.source2_config@15:4",
      "source_dma.source1_options@7:0", "source_dma.source2_options@7:0", "destination_dma.destination_config@15:4",
      source_dma.source1_data_set, source_dma.source2_data_set, destination_dma.destination_data_set, kernel_dma.prefetch,
      "kernel_dma.weight_config@23:4", "kernel_dma.table_config@23:4", "kernel_dma.bias_config@23:4",
      "kernel_dma.channel_scale_config@23:4", "kernel_dma.palette_config@23:4"]
  tiling:
    doc: They cut the work into pieces, and deal these out to the cores
    evidence: observed
    source: programs
    fields: [task.tile_height, "common.patch@8:0", "common.config@1:0", common.config.double_buffer_accumulator,
      header.slots.enabled_cores, header.control.enabled_cores]
  work_units:
    doc: They choose the shape of the pixels that a core takes at a time
    evidence: observed
    source: programs
    when: {common.config.shape_preferred: [0, 1, 2, 3, 4], common.config.shape_min: [0, 1, 2, 3, 4], common.config.shape_max: [0, 1, 2, 3, 4]}
    fields: [common.config.shape_preferred, common.config.shape_min, common.config.shape_max]
  small_source:
    doc: It makes the work units smaller
    evidence: observed
    source: programs
    when: {common.config.small_source: 1}
    fields: common.config.small_source
  small_source_in_cores:
    doc: It repeats that for the cores
    evidence: observed
    source: programs
    when: {ne.config.small_source: 1}
    fields: ne.config.small_source
  byte_pairs:
    doc: A core multiplies two pairs of bytes at a time
    evidence: observed
    source: programs
    when: {source1.format: [int8, uint8], weights.format: [int8, uint8]}
    fields: ne.config.double_int8
  no_weights:
    doc: They deal the channels out to the cores, which decides only where weights lie
    evidence: observed
    source: programs
    when: {ne.unit_kernel: 1}
    fields: [task.cores_log2, task.lanes_log2, task.fill_lower_cores, task.stack_log2, task.fat_tile]
  no_weights_in_a_copy:
    doc: The same holds for a copy
    evidence: observed
    source: programs
    when: {ne.mode: bypass}
    fields: [task.cores_log2, task.lanes_log2, task.fill_lower_cores, task.stack_log2, task.fat_tile]
  no_weights_in_the_planar_engine:
    doc: The same holds while the cores are idle
    evidence: observed
    source: programs
    when: {task.type: [pool, unary, binary, affine, reduce, reduce_binary]}
    fields: [task.cores_log2, task.lanes_log2, task.fill_lower_cores, task.stack_log2, task.fat_tile]
  staging:
    doc: They describe the small tiles of L2 through which DMA passes, whose type the datapath's format gives too
    evidence: observed
    source: programs
    fields: [l2.source1_config.alias_ne_source, l2.source1_config.alias_ne_result, l2.source1_config.alias_pe_source,
      l2.source1_config.alias_pe_result, l2.source2_config.alias_ne_source, l2.source2_config.alias_ne_result,
      l2.source2_config.alias_pe_source, l2.source2_config.alias_pe_result, l2.destination_config.alias_ne_source,
      l2.destination_config.alias_ne_result, l2.destination_config.alias_pe_source, l2.destination_config.alias_pe_result,
      "l2.source1_config@6", "l2.source2_config@6", "l2.destination_config@6",
      l2.destination_config.buffer_mode]
  row_padding:
    doc: They fill the bytes between rows, which belong to no tensor
    evidence: documented
    source: maps
    fields: [destination_dma.destination_format.zero_pad_first, destination_dma.destination_format.zero_pad_last]
  unused_addresses:
    doc: No address is made from the stride of an axis with one step, or from the place of data that is elsewhere. An interleave of 0 is 1
    evidence: hardware
    source: m1_tests
    fields: [source1.slot, source1.base, source1.row_stride, source1.channel_stride, source1.depth_stride, source1.group_stride,
      source1.interleave, source1.l2_base, source1.l2_row_stride, source1.l2_channel_stride, source1.l2_depth_stride,
      source1.l2_group_stride, source1.l2_interleave, source2.slot, source2.base, source2.row_stride, source2.channel_stride,
      source2.depth_stride, source2.group_stride, source2.interleave, source2.l2_base, source2.l2_row_stride,
      source2.l2_channel_stride, source2.l2_depth_stride, source2.l2_group_stride, source2.l2_interleave, destination.slot,
      destination.base, destination.row_stride, destination.channel_stride, destination.depth_stride, destination.group_stride,
      destination.interleave, destination.l2_base, destination.l2_row_stride, destination.l2_channel_stride,
      destination.l2_depth_stride, destination.l2_group_stride, destination.l2_interleave]
  unused_broadcasts:
    doc: An axis with one element is the same whether it is broadcast or not
    evidence: observed
    source: programs
    fields: [source1.broadcast_width, source1.broadcast_height, source1.broadcast_depth, source1.broadcast_channels,
      source2.broadcast_width, source2.broadcast_height, source2.broadcast_depth, source2.broadcast_channels]
  unused_fetches:
    doc: The place, size and packing of what is not fetched. A fetch that is enabled is in the operation, or is refused
    evidence: observed
    source: programs
    fields: [weights.slot, weights.base, weights.offset, weights.size, weights.round_stride, weights.group_stride,
      weights.format, weights.run_time, weights.palette_bits, table.base, table.size, kernel_dma.bias_size,
      kernel_dma.channel_scale_size, kernel_dma.palette_size, kernel_dma.table_size]
  unused_inputs:
    doc: A task that copies, or that is not unicast, takes no count of inputs
    evidence: observed
    source: programs
    fields: groups.unicast_inputs
  copying:
    doc: A copy multiplies and adds nothing
    evidence: hardware
    source: m1_tests
    when: {ne.mode: bypass}
    fields: [ne.unit_kernel, ne.accumulator_bias, groups.unicast]
  copying_halves:
    doc: A copy of fp16 values has no binary point to move
    evidence: hardware
    source: m1_tests
    when: {ne.mode: bypass, source1.format: fp16}
    fields: ne.binary_point
  pairs:
    doc: It repeats what the mode says
    evidence: observed
    source: programs
    when: {ne.mode: multiply}
    fields: [common.groups.multiply_pairs, common.unicast.multiply_pairs]
  no_table:
    doc: The compiler writes 1 whether or not there is a table
    evidence: observed
    source: programs
    when: {ne.activation: [none, relu], ne.config.argument_select: 1}
    fields: ne.config.argument_select
  flat:
    doc: An M1 runs a flat task alike with these at 0 and at 1
    evidence: hardware
    source: m1_tests
    fields: ["common.kernel_3d@0", "common.kernel_3d@6", "common.kernel_3d@13"]
  fetching:
    doc: It is set whenever the fetch is enabled
    evidence: observed
    source: programs
    fields: "kernel_dma.config@9"
  fetching_sparse:
    doc: The fetch repeats what the cores' own configuration says
    evidence: observed
    source: programs
    when: {weights.sparse: 1}
    fields: kernel_dma.config.sparse
  fetching_shared:
    doc: The fetch repeats what the cores' own configuration says
    evidence: documented
    source: maps
    when: {weights.shared: 1}
    fields: kernel_dma.config.reuse_across_groups
  idle_planar_engine:
    doc: The planar engine is idle
    evidence: hardware
    source: m1_tests
    when: {task.type: neural}
    fields: ["pe.*", common.pe_operands]
  idle_cores:
    doc: The neural cores are idle
    evidence: hardware
    source: m1_tests
    when: {task.type: [pool, unary, binary, affine, reduce, reduce_binary]}
    fields: ["ne.*", "kernel_dma.*", header.weight_slots, groups.unicast]
  no_window:
    doc: Nothing is padded
    evidence: observed
    source: programs
    when: {task.type: [unary, binary, affine, reduce, reduce_binary]}
    fields: kernel.padding_mode
  reduced:
    doc: A reduction leaves one value for each channel, and these repeat the input's size
    evidence: observed
    source: programs
    when: {task.type: [reduce, reduce_binary]}
    fields: [output.width, output.height, output.depth]
  one_source:
    doc: There is no second source
    evidence: observed
    source: programs
    when: {task.type: [neural, pool, unary, reduce]}
    fields: [source2.format, source2.relu, l2.source2_config, source_dma.source2_config, source_dma.source2_format]
  source1_in_l2:
    doc: The first source is not fetched. The compiler may still describe a place for it, for when the program is interrupted
    evidence: observed
    source: programs
    when: {source1.l2_mode: [resident, chained]}
    fields: [source_dma.source1_format, header.slots.source1_enable]
  no_fetch:
    doc: Neither source is fetched
    evidence: observed
    source: programs
    when: {source1.dma: 0, source2.l2_direct: [0, 1]}
    fields: [source_dma.source2_format, header.slots.source2_enable]
  result_in_l2:
    doc: The result is not stored. The compiler may still describe a place for it, for when the program is interrupted
    evidence: observed
    source: programs
    when: {destination.dma: 0}
    fields: [destination_dma.destination_format, header.slots.destination_enable]
  h13_filler:
    doc: Every task has this value, whatever it computes
    evidence: observed
    source: programs
    generations: h13
    fields: "0x13840@8"
  h14_filler:
    doc: The first is 0xdead in some tasks, whatever they compute. The second repeats the table's address
    evidence: observed
    source: programs
    generations: h14
    fields: [0x1524, 0x19f4]
  h16_waiting:
    doc: Only tasks that store to scratch memory for a later one write it
    evidence: observed
    source: programs
    generations: [h16, h17, h18, h18g]
    fields: ["0x5104@1:0", "0x5104@5:4", "0x5104@24", "0x5104@28:27"]
  h17_weights:
    doc: Every task that fetches weights has this bit
    evidence: observed
    source: programs
    generations: [h17, h18, h18g]
    fields: "ne.weight_config@28"
  h18_format:
    doc: Every task that stores its result has these bits
    evidence: observed
    source: programs
    generations: [h18, h18g]
    fields: "destination_dma.destination_format@31:28"
