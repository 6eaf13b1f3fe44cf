# The M6. Its one known program is set up as H18's are. The compiler writes the stream for a single engine.
extends: h18

sources:
  matvec: joshuaswarren/mil-hwx-compiler, plugins/H18G/H18GProgram.h

style: {evidence: observed, source: matvec, probed: [matmul]}
