# How Apple's compiler sets up tasks for the M4 family. docs/compiler.md describes the format.
extends: h13

sources:
  probes: output of the macOS 26 compiler, as recorded in joshuaswarren/mil-hwx-compiler, research/oracles/h16
  like_h13: analogy with the compiler's output for H13
  vane: aurora-silicon/vane at a5c589c0c6, Vane/Quant.lean and Vane/Register.lean

limits:
  evidence: documented
  source: guide
  doc: The others are as on H13
  width: 65536
  height: 65536
  batch: 65536
  kernel_width: 16

memory: {evidence: inferred, source: [probes, like_h13], doc: The padding of tiles fits H13's 64 banks but also 32, l2_banks: 64, l2_bank_width: 16}

tiling:
  evidence: inferred
  source: [probes, like_h13, wide]
  doc: The probes show the cores, lanes, patch, transposes and small sources. The least units are fitted to one sample
  small_source: {width: 64, height: 1, shape: 0, lanes: 16}
  small_plane: {width: 8, height: 8, shape: 4, lanes: 32}
  shared_groups: {least_units: 4, most_stacked: 8}
  transpose: {lanes: 4, narrow_from: 2, narrow_shape: 3}

slots: {evidence: observed, source: probes, doc: No probe has scratch memory; its slot is as on H13, first_tensor: 6, constants: null}

counters: {evidence: observed, source: probes, doc: No probe has enough tasks for a tag to wrap}

style: {evidence: observed, source: [probes, wide], sparse_writes: true, spills: false, lone_bias: true, probed: [elementwise, matmul, conv, pool, reduction]}

quantised:
  evidence: documented
  source: vane
  doc: As another compiler writes them, which is tested on chips
  whole_bits: [4, 8]
  channel_scales: true
  zero_points: true
  shown: [int8, uint8, int4, uint4, a 1-bit palette, a 2-bit palette, a 4-bit palette, a 6-bit palette, an 8-bit palette]

records:
  - {first: 0x5500, last: 0x561c}
  - {first: 0x0, last: 0x50}
  - {first: 0x4d00, last: 0x4e04}
  - {first: 0x4100, last: 0x41a0}
  - {first: 0x4500, last: 0x4538}
  - {first: 0x4900, last: 0x492c}
  - {first: 0x5100, last: 0x5150}
  - {first: 0x5900, last: 0x592c}
  - {first: 0x5510, last: 0x5514, slot: $weights.slot, when: weights}
  - {first: 0x5618, last: 0x561c, slot: $table.slot, when: table}
  - {first: 0x4d10, last: 0x4d14, slot: $source1.slot, when: source_dma}
  - {first: 0x4d28, last: 0x4d2c, slot: $source2.slot, when: binary}
  - {first: 0x5108, last: 0x510c, slot: $destination.slot, when: result_dma}
  - {first: 0x4d00, last: 0x4d00, slot: 4, when: source_dma}
  - {first: 0x4d04, last: 0x4d04, slot: 4, when: binary}
  - {first: 0x5100, last: 0x5100, slot: 4, when: result_dma}

settings:
  - evidence: observed
    source: probes
    set:
      header.debug_log_events: {mask: 0xfff820}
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
      ne.config: {binary_point: -4}
  - when: whole_weights
    evidence: documented
    source: vane
    set:
      ne.config: {binary_point: 0}
  - unless: neural
    evidence: observed
    source: probes
    set:
      common.patch: {width_log2: $patch_width_log2, height_log2: $patch_height_log2}
  - when: reduces_max
    evidence: inferred
    source: like_h13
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
      l2.source2_config: {alias_ne_source: 1, alias_ne_result: 1, alias_pe_source: 1, alias_pe_result: 1}
      l2.destination_config: {alias_ne_source: 1, alias_ne_result: 1, alias_pe_source: 1, alias_pe_result: 1}
      source_dma.source1_config: {cache_hint: 2, user_tag: $tag}
      source_dma.source1_options: {cache_hint_reuse: 14, cache_hint_no_reuse: 12}
      source_dma.source1_format: {mode: 1, truncate: 3}
  - when: binary
    evidence: observed
    source: probes
    set:
      l2.source2_config: {element_size: two_bytes}
      source_dma.source2_config: {cache_hint: 2, user_tag: $tag}
      source_dma.source2_options: {cache_hint_reuse: 14, cache_hint_no_reuse: 12}
      source_dma.source2_format: {mode: 1, truncate: 3}
  - when: dependent
    evidence: inferred
    source: like_h13
    set:
      source_dma.source1_config: {dependency_mode: 1}
  - when: [dependent, binary]
    evidence: inferred
    source: like_h13
    set:
      source_dma.source2_config: {dependency_mode: 1}
  - when: result_dma
    evidence: observed
    source: probes
    set:
      l2.destination_config: {buffer_mode: 1}
      destination_dma.destination_config: {cache_hint: 3, user_tag: $tag, buffer_mode: 1}
      destination_dma.destination_format: {mode: 1, truncate: 3, zero_pad_first: 1, zero_pad_last: 1}
  - when: result_tile
    evidence: observed
    source: wide
    set:
      l2.destination_config: {buffer_mode: 0}
      destination_dma.destination_config: {buffer_mode: 0}
  - when: kernel_dma
    evidence: observed
    source: probes
    set:
      kernel_dma.config: {word: 0x200, enable: 1, sparse: $weights.sparse, kernel_id: $next_tag}
      kernel_dma.weight_config: {user_tag: $tag}
  - when: table
    evidence: observed
    source: probes
    set:
      kernel_dma.table_config: {user_tag: $tag}
  - when: table
    unless: weights
    evidence: observed
    source: probes
    set:
      ne.weight_config: {run_time: 1}
  - when: written_weights
    evidence: inferred
    source: like_h14
    doc: The task waits for the one before it, which wrote its weights
    set:
      header.control: {has_dependency: 1}
      header.dependency: {task_id: $previous_task}

  # By the place in the program.
  - when: first
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x68}
      header.debug_log_events: {mask: 0x68}
  - when: last
    evidence: observed
    source: probes
    set:
      header.log_events: {word: 0x4000000}
      header.debug_log_events: {mask: 0xfff860}
      kernel_dma.config: {last_task: 1}
      cache_dma.control: {enable: 1, end_early: 1}
      cache_dma.prefetch0: {bandwidth_limit: 160, age_out: 10}
      cache_dma.data_set: {id_and_size: 0}
      cache_dma.end_early34: {argument4: 127}
      cache_dma.backoff: {enable: 1, min: 7, max: 1, scale: 32}
  - when: last
    unless: first
    evidence: observed
    source: probes
    set:
      cache_dma.prefetch1: {sieve1: 224, user_tag: $tag}
  - when: [first, last]
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x68}
      header.debug_log_events: {mask: 0xfff868}
