# How Apple's compiler sets up tasks for the M2 family. docs/compiler.md describes the format.
extends: h13

sources:
  probes: output of the macOS 26 compiler, as recorded in joshuaswarren/mil-hwx-compiler, research/oracles/h14
  networks: its output for select, products of tensors and a transformer block, in the same place
  like_h13: analogy with the compiler's output for H13

tiling:
  evidence: observed
  source: probes
  doc: The rest is as on H13
  small_source: {width: 64, height: 1, shape: 0, lanes: 16}
  small_plane: {width: 8, height: 8, shape: 4, lanes: 32}

products: {evidence: observed, source: networks, doc: As in its products of two tensors}

style: {evidence: observed, source: probes, sparse_writes: true, spills: false, probed: [elementwise, matmul, conv, product, reduction]}

filler: {evidence: observed, source: [probes, networks], address: 0x1524, word: 0xdead, line: 64, origin: 16}

quantised:
  evidence: inferred
  source: [networks, compression]
  doc: Nearest upsampling has a palette of 4 bits. int8 is reported to stream, but nothing shows where a channel's scale lies
  shown: [a 4-bit palette]

records:
  - {first: 0x1900, last: 0x1a14}
  - {first: 0x0, last: 0x40}
  - {first: 0x1100, last: 0x1174}
  - {first: 0x500, last: 0x55c}
  - {first: 0x900, last: 0x910}
  - {first: 0xd00, last: 0xd10}
  - {first: 0x1500, last: 0x1524}
  - {first: 0x1908, last: 0x190c, slot: $weights.slot, when: weights}
  - {first: 0x1a00, last: 0x1a04, slot: $table.slot, when: table}
  - {first: 0x19f4, last: 0x19f4, slot: $table.slot, when: table}
  - {first: 0x1110, last: 0x1114, slot: $source1.slot, when: source_dma}
  - {first: 0x1128, last: 0x112c, slot: $source2.slot, when: binary}
  - {first: 0x1508, last: 0x150c, slot: $destination.slot, when: result_dma}

settings:
  - evidence: observed
    source: probes
    set:
      header.debug_log_events: {mask: 0xfff800}
      header.live_outs: {mask: $live_l2}
      header.control: {tsr: 1}
      common.task_info: {network_id: 0}
      l2.source1_config: {alias_ne_result: 1, interleave: 1}
      l2.destination_config: {element_size: two_bytes, interleave: 1}

  # By the engine.
  - when: neural
    evidence: observed
    source: probes
    set:
      header.control: {enabled_cores: $enabled_cores}
      common.config:
        small_source: $small_source
        shape_preferred: $shape_preferred
        shape_min: $shape_min
        shape_max: $shape_max
        fill_lower_cores: $packed_lanes
      common.task_info: {network_id: 1}
      ne.config: {binary_point: -4, argument_select: 1}
  - when: whole_weights
    evidence: inferred
    source: like_h13
    set:
      ne.config: {binary_point: 0}
  - unless: neural
    evidence: observed
    source: probes
    set:
      common.patch: {width_log2: $patch_width_log2, height_log2: $patch_height_log2}
  - when: reduces_max
    evidence: observed
    source: probes
    doc: This may choose what fills a patch past the edge of the plane
    set:
      l2.control: {padding_mode: lowest}
  - when: reduces_min
    evidence: inferred
    source: like_h13
    set:
      l2.control: {padding_mode: 3}

  # By what moves.
  - when: source_dma
    evidence: observed
    source: probes
    set:
      l2.source1_config: {element_size: two_bytes, alias_ne_source: 1, alias_pe_source: 1, alias_pe_result: 1}
      l2.destination_config: {alias_ne_source: 1, alias_ne_result: 1, alias_pe_source: 1, alias_pe_result: 1}
      source_dma.source1_config: {cache_hint: 2, data_set: 14}
      source_dma.source1_options: {cache_hint_reuse: 14, cache_hint_no_reuse: 12}
      source_dma.source1_format: {mode: 1, truncate: 3}
  - when: binary
    evidence: observed
    source: probes
    set:
      common.config: {word: 0x3}
      source_dma.source2_config: {cache_hint: 2, data_set: 14}
      source_dma.source2_options: {cache_hint_reuse: 14, cache_hint_no_reuse: 12}
      source_dma.source2_format: {mode: 1, truncate: 3}
  - when: dependent
    evidence: observed
    source: networks
    set:
      source_dma.source1_config: {dependency_mode: 1}
  - when: [dependent, binary]
    evidence: observed
    source: networks
    set:
      source_dma.source2_config: {dependency_mode: 1}
  - when: result_dma
    evidence: observed
    source: probes
    set:
      l2.destination_config: {buffer_mode: 1}
      destination_dma.destination_config: {cache_hint: 3, data_set: 14, user_tag: $tag, buffer_mode: 1}
      destination_dma.destination_format: {mode: 1, truncate: 3, zero_pad_first: 1, zero_pad_last: 1}
  - when: result_tile
    evidence: inferred
    source: like_h13
    set:
      l2.destination_config: {buffer_mode: 0}
      destination_dma.destination_config: {buffer_mode: 0}
  - when: kernel_dma
    evidence: observed
    source: probes
    set:
      kernel_dma.config: {word: 0x200, enable: 1, sparse: $weights.sparse, kernel_id: $next_tag}
  - when: weights
    evidence: observed
    source: probes
    set:
      kernel_dma.weight_config: {cache_hint: 2, user_tag: $tag}
  - when: written_weights
    evidence: observed
    source: networks
    doc: The task waits for the one before it, which wrote its weights
    set:
      header.control: {has_dependency: 1}
      header.dependency: {task_id: $previous_task}
      kernel_dma.weight_config: {cache_hint: 4, data_set: 14}
  - when: table
    evidence: observed
    source: probes
    set:
      kernel_dma.table_config: {cache_hint: 2, user_tag: $tag}
  - when: table
    unless: weights
    evidence: observed
    source: probes
    set:
      ne.weight_config: {run_time: 1}

  # By the place in the program.
  - when: first
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x8}
      header.debug_log_events: {mask: 0x68}
  - when: last
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x22}
      header.debug_log_events: {mask: 0xfff868}
      kernel_dma.config: {last_task: 1}
  - when: [first, last]
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x2a}
