# H18G: the M6. It has two engines, and its NE block has one more register than H18's, after the first.
# docs/specs.md describes the format, and docs/spec-sources.md the sources. This file departs from the public maps:
# - The NE's registers after `rcas` are left out, since nothing places them.
generation: h18g
extends: h18
inherited: {evidence: inferred, source: from_h18}

sources:
  matvec: the matrix product of joshuaswarren/mil-hwx-compiler, plugins/H18G/H18GProgram.h, which its author ran on an M6
  study: 751K/Apple-Neural-Engine-Microarchitecture-Study-M6 at 5371102d3b, notes/hwx_h18g.md, sections 11 to 13
  from_h18: analogy with H18; the one H18G program agrees wherever it writes the register
  moved: it lies between two registers that are 4 bytes higher than on H18

grammar:
  evidence: observed
  source: matvec

blocks:
  ne:
    registers:
      weight_config:
        fields:
          format: {evidence: documented, source: study}
          palettized: {evidence: documented, source: study}
          palette_bits: {evidence: documented, source: study}
          sparse: {evidence: documented, source: study}
          sparse_block_size: {bits: 23:21, evidence: documented, source: study}
          asymmetric_quantization: {bits: 24, evidence: documented, source: study}
          palette_block_size: {bits: 27:25, evidence: documented, source: study}
          detect_zeros: {bits: 28, evidence: documented, source: study}
          weight_sparse_block_size: null
          input_sparse_block_size: null
      config:
        offset: 0x8
        fields:
          mode: {evidence: observed, source: [matvec, study]}
          unit_kernel: {evidence: observed, source: [matvec, study]}
          bias: {evidence: documented, source: study}
          binary_point: {evidence: observed, source: [matvec, study]}
          activation: {evidence: documented, source: study}
      matrix_bias: {offset: 0xc, evidence: inferred, source: moved}
      accumulator_bias: {offset: 0x10, evidence: inferred, source: moved}
      post_scale: {offset: 0x14, fields: {value: {evidence: observed, source: [matvec, study]}}}
      rcas: {offset: 0x18, evidence: documented, source: study}
      # Nothing places the registers that follow on H18.
      rounding: null
      rounding_seed: null
      quantization: null
      trace: null
