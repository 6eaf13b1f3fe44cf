# How Apple's compiler sets up tasks for the M1 family. docs/compiler.md describes the format.
sources:
  probes: output of the macOS 26 compiler, as recorded in joshuaswarren/mil-hwx-compiler, research/oracles/h13
  programs: public M1 programs from earlier compilers
  like_h14: analogy with the compiler's products of two tensors for H14
  wide: its output for wide convolutions on H13, H16 and H17, as told in aurora-silicon/mil-hwx-compiler at 2fa6263ea8, docs/ane, and in aurora-silicon/vane at aa59292498, Vane/Tiling.lean
  guide: sbryngelson/ane-guide at 9eb1afe95c, chapters 4 and 21
  compression: sbryngelson/ane-guide at 0f287dea3b, chapter 7

limits:
  evidence: documented
  source: guide
  doc: The channels, batch and tasks are the powers of two that their fields hold; no probe has a stride past 2
  width: 16384
  height: 16384
  channels: 65536
  batch: 4096
  kernel_width: 13
  kernel_height: 31
  stride: 2
  slot_bytes: 0xe0000000
  tasks: 65536

memory:
  evidence: documented
  source: guide
  l2: 0x200000
  l2_banks: 64
  l2_bank_width: 16
  core_weights: 0x10000

tiling:
  evidence: observed
  source: [probes, programs, wide]
  lanes: 16
  work_unit: 256
  widest_unit: 128
  narrow_unit: 32
  rows_per_read: 4
  rows_per_write: 8
  fixed_span: 48
  padding_percent: 12
  least_tile: 32
  lookahead: 32
  small_source: {width: 8, height: 8, shape: 4, lanes: 32}
  weight_reuse_pixels: 128
  result_buffer: 0x20000
  patch: {pixels: 256, narrowest: 16, widest: 512}
  transpose: {lanes: 1, narrow_from: 1, narrow_shape: 3}

slots: {evidence: observed, source: probes, first_tensor: 4, scratch: 3, constants: 1}

style: {evidence: observed, source: probes, sparse_writes: false, spills: true, probed: [elementwise, matmul, conv, pool, reduction]}

quantised:
  evidence: inferred
  source: [probes, compression]
  doc: >-
    A comparison's weights are int8, though Apple's compiler is reported to expand a model's own for this chip.
    Palettes of 4 bits are reported to stream, and are taken to lie as on H14 and H16
  whole_bits: [8]
  palette_bits: [1, 2, 4, 6, 8]

records:
  - {first: 0x1f800, last: 0x1f8f4, when: kernel_dma}
  - {first: 0x1f800, last: 0x1f844, unless: kernel_dma}
  - {first: 0x1f8c8, last: 0x1f8f4, unless: kernel_dma}
  - {first: 0x0, last: 0x3c}
  - {first: 0x13800, last: 0x1386c}
  - {first: 0x4800, last: 0x4844}
  - {first: 0x8800, last: 0x880c}
  - {first: 0xc800, last: 0xc810}
  - {first: 0x17800, last: 0x17818}

settings:
  - evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x400}
      header.debug_log_events: {mask: 0xfff800}
      common.kernel_3d: {stride_z: 1, upsample_z: 1}
      common.config: {word: 0x1}
      l2.source1_config: {interleave: 1}
      l2.destination_config: {element_size: two_bytes, interleave: 1}
      ne.weight_config: {palette_bits: 8}
      ne.config: {argument_select: 1}
      source_dma.source1_config: {cache_hint: 2, cache_hint_reuse: 2, cache_hint_no_reuse: 2}
      source_dma.source2_config: {cache_hint: 2, cache_hint_reuse: 2, cache_hint_no_reuse: 2}
      source_dma.source1_format: {interleave: 1}
      0x13840: {word: 0x100}
      destination_dma.destination_config: {cache_hint: 3}
      destination_dma.destination_format: {mode: 1, truncate: 3, zero_pad_last: 1, zero_pad_first: 1}
      kernel_dma.weight_config: {cache_hint: 2}
      kernel_dma.bias_config: {cache_hint: 2}
      kernel_dma.channel_scale_config: {cache_hint: 2}
      kernel_dma.palette_config: {cache_hint: 2}
      kernel_dma.table_config: {cache_hint: 2}
      kernel_dma.bias_size: {bytes: 64}
      kernel_dma.channel_scale_size: {bytes: 64}
      kernel_dma.palette_size: {bytes: 64}
      kernel_dma.table_size: {bytes: 64}

  # By the engine.
  - when: neural
    evidence: observed
    source: probes
    set:
      header.slots: {enabled_cores: $enabled_cores}
      common.config: {small_source: $small_source, shape_preferred: $shape_preferred, shape_min: $shape_min, shape_max: $shape_max}
      common.task_info: {network_id: 1}
      ne.config: {binary_point: -4}
  - when: whole_weights
    evidence: observed
    source: probes
    set:
      ne.config: {binary_point: 0}
  - unless: neural
    evidence: observed
    source: probes
    set:
      common.patch: {width_log2: $patch_width_log2, height_log2: $patch_height_log2}
  - when: binary
    evidence: observed
    source: probes
    set:
      header.slots: {source2_enable: 1}
      common.config: {word: 0x3}
      source_dma.source2_config: {cache_hint_reuse: 14, cache_hint_no_reuse: 12}
      source_dma.source2_format: {truncate: 3}
  - when: reduces_max
    evidence: observed
    source: programs
    doc: This may choose what fills a patch past the edge of the plane
    set:
      l2.control: {padding_mode: lowest}
  - when: reduces_min
    evidence: observed
    source: probes
    set:
      l2.control: {padding_mode: 3}

  # By what moves.
  - when: source_in_memory
    evidence: observed
    source: probes
    set:
      header.slots: {source1_enable: 1}
      l2.source1_config: {element_size: two_bytes, alias_ne_result: 1}
      source_dma.source1_format: {mode: 1, truncate: 3}
  - when: source_dma
    evidence: observed
    source: probes
    set:
      header.control: {tsr: 1, source_location: 1, spl: 1}
      l2.source1_config: {alias_ne_source: 1, alias_pe_source: 1, alias_pe_result: 1}
      l2.destination_config: {alias_ne_source: 1, alias_ne_result: 1, alias_pe_source: 1, alias_pe_result: 1}
      source_dma.source1_config: {cache_hint_reuse: 14, cache_hint_no_reuse: 12}
  - when: source_in_memory
    unless: source_dma
    evidence: observed
    source: probes
    doc: The source is in L2, and has a place in scratch memory for when the program is interrupted
    set:
      header.control: {spl: 1, spc: 1}
      source_dma.source1_config: {dependency_mode: 1}
  - when: dependent
    evidence: observed
    source: programs
    set:
      source_dma.source1_config: {dependency_mode: 1}
  - when: [dependent, binary]
    evidence: inferred
    source: programs
    doc: As for source 1
    set:
      source_dma.source2_config: {dependency_mode: 1}
  - evidence: observed
    source: probes
    set:
      header.control: {tsr: 1, tse: 1}
      header.slots: {destination_enable: 1}
  - when: result_dma
    evidence: observed
    source: probes
    set:
      header.control: {destination_location: 1}
      l2.destination_config: {buffer_mode: 1}
      destination_dma.destination_config: {buffer_mode: 1}
  - when: result_tile
    evidence: observed
    source: wide
    set:
      l2.destination_config: {buffer_mode: 0}
      destination_dma.destination_config: {buffer_mode: 0}
  - unless: result_dma
    evidence: observed
    source: probes
    set:
      header.control: {dpc: 1}
  - when: kernel_dma
    evidence: observed
    source: probes
    set:
      header.weight_slots: {weights_enable: 1}
      kernel_dma.config: {enable: 1, sparse: $weights.sparse}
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
      header.log_events: {mask: 0x408}
      header.debug_log_events: {mask: 0x68}
  - unless: first
    evidence: observed
    source: probes
    set:
      header.task: {last_of_network_id: 1}
  - when: last
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x422}
      header.debug_log_events: {mask: 0xfff86a}
  - unless: last
    evidence: observed
    source: probes
    set:
      header.slots: {scratch_enable: 1}
  - when: [first, last]
    evidence: observed
    source: probes
    set:
      header.log_events: {mask: 0x42a}
