# What holds for every generation, unless its own `datapath` says otherwise. docs/specs.md describes the keys.
sources:
  probes: compiler output for H13 to H18 in joshuaswarren/mil-hwx-compiler, and public M1 programs and kernels
  linux_driver: eiln/ane at 0dcea9976f, and the .ane files that it loads
  m1_library: joshuaswarren/omarchy-ane at faa8c50074, libane/ane_bind.h, and its ane/src/ane_tm.c
  m2_library: joshuaswarren/omarchy-ane at 095e981bb3, libane/ane_m2.c and ane_m2.h
  m4_checker: aurora-silicon/mil-hwx-compiler at 003a8ee6dd, tools/h16g_validate.py, and aurora-silicon/vane at 7eaf6ebcd3, Vane/Hwx.lean
  error_norms: sbryngelson/ANEForge, bench/results/rooflines (seeded matmuls and convolutions on an M1 and an M4)
  guide_3: sbryngelson/ane-guide at 9eb1afe95c, chapter 3

datapath:
  row_bytes: {value: 64, evidence: observed, source: probes}
  page_bytes: {value: 0x4000, evidence: observed, source: linux_driver}
  linux_package: {value: 1, evidence: observed, source: linux_driver}
  linux_network_id: {value: 0x40, evidence: documented, source: m1_library}
  linux_tasks: {value: 65535, evidence: documented, source: m1_library}
  linux_plain_tasks: {value: 128, evidence: documented, source: m2_library}
  linux_plain_inputs: {value: 3, evidence: documented, source: m2_library}
  linux_plain_reads: {value: 64, evidence: documented, source: m2_library}
  linux_buffer_bytes: {value: 0x40000000, evidence: documented, source: m2_library}
  linux_hwx_task_bytes: {value: 0x60000, evidence: documented, source: m4_checker}
  linux_hwx_segment_bytes: {value: 0x10000000, evidence: documented, source: m4_checker}
  tensor_slots: {value: 28, evidence: documented, source: [m1_library, m2_library], doc: Both bind tensors to slots 4 to 31}
  cores: {value: 16, evidence: observed, source: probes, doc: Those that weights are dealt to. The guide counts 4 on the M1}
  weight_alignment: {value: 64, evidence: observed, source: probes}
  weight_copies: {value: 1, evidence: observed, source: probes, doc: Seen on H16. No earlier sample shares a channel group}
  sparse_length_bytes: {value: 3, evidence: observed, source: probes}
  sparse_mask_bytes: {value: 1, evidence: observed, source: probes}
  sparse_lanes: {value: 4, evidence: observed, source: probes}
  accumulator_bits: {value: 32, evidence: inferred, source: guide_3, doc: A sum that reaches 32768 is infinite}
  accumulator_fraction_bits: {value: 16, evidence: hardware, source: error_norms}
  table_kinds:
    evidence: observed
    source: probes
    codes: {0: from_zero, 1: centred, 2: up_to_zero, 3: fraction, 4: whole, 5: sqrt, 6: rsqrt, 7: reciprocal, 9: log2, 10: exp2}
  table_symmetries: {evidence: observed, source: probes, codes: {0: plain, 3: odd, 6: positive}}
