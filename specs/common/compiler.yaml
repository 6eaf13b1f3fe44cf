# What the compiler takes for every generation, unless its file in specs/compiler says otherwise. See docs/compiler.md.
sources:
  probes_from_h14: output of the macOS 26 compiler for H14 and later, as recorded in joshuaswarren/mil-hwx-compiler

counters: {evidence: inferred, source: probes_from_h14, doc: H13 does not write them, tags: 256, live_block: 0x10000}

products: {evidence: inferred, source: probes_from_h14, doc: Only H14 has samples, lanes: 8}
