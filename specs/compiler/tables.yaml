# The range and the tails of each activation's table. See docs/compiler.md.
# The knots are samples of the function where those of Apple's table are, and are otherwise fitted to it.
sources:
  probes: tables in the H13 and H16 probes of joshuaswarren/mil-hwx-compiler, and in public M1 kernels
  hard_sigmoid: the form of the table that Apple's compiler makes of a hard sigmoid for H14
  function: chosen from the function's asymptotes

tables:
  relu6:
    evidence: inferred
    source: hard_sigmoid
    doc: The knots all but coincide, so one line and the two limits give every result exactly
    kind: centred
    spacing_log2: -64
    limits: [0, 6]
    beyond: [0, 6]
    right: [1, 0]
  sigmoid:
    evidence: observed
    source: probes
    kind: centred
    spacing_log2: -1
    limits: [-9.9375, 8.32]
    beyond: [0, 1]
    left: [0.0001731, 0.00172]
    right: [0.001524, 0.9873]
  tanh: {evidence: observed, source: probes, kind: from_zero, spacing_log2: -3, symmetry: odd, limits: [0, 4], beyond: [0, 1], right: [0, 1]}
  silu:
    evidence: observed
    source: probes
    doc: Apple's knots lie a little below the function too
    knots: fitted
    kind: centred
    spacing_log2: -1
    limits: [-10.2, inf]
    beyond: [0, inf]
    left: [-0.001065, -0.01087]
    right: [1, -0.003906]
  gelu: &gelu {evidence: inferred, source: function, knots: fitted, kind: centred, spacing_log2: -2, limits: [-4, inf], beyond: [0, inf], right: [1, 0]}
  gelu_tanh: *gelu
  normal_cdf: &gate {evidence: inferred, source: function, knots: fitted, kind: centred, spacing_log2: -2, limits: [-4, 4], beyond: [0, 1], right: [0, 1]}
  tanh_gate: *gate
  exp: {evidence: observed, source: probes, kind: exp2, spacing_log2: -5, limits: [-25, 16], beyond: [0, inf]}
  log2: {evidence: observed, source: probes, kind: log2, spacing_log2: -6, symmetry: positive, limits: [0, inf], beyond: [-inf, 0]}
  sqrt: {evidence: observed, source: probes, kind: sqrt, spacing_log2: -4, symmetry: positive, limits: [0, inf], beyond: [0, inf]}
  rsqrt: {evidence: observed, source: probes, kind: rsqrt, spacing_log2: -4, symmetry: positive, limits: [0, inf], beyond: [inf, 0]}
  reciprocal: {evidence: observed, source: probes, kind: reciprocal, spacing_log2: -6, symmetry: odd, limits: [0, inf], beyond: [inf, 0]}
  erf: {evidence: inferred, source: function, knots: fitted, kind: from_zero, spacing_log2: -3, symmetry: odd, limits: [0, 4], beyond: [0, 1], right: [0, 1]}
  near_sin: {evidence: inferred, source: function, knots: fitted, kind: from_zero, spacing_log2: -3, symmetry: odd, limits: [0, 4], beyond: [0, -0.757], right: [0, -0.757]}
  trunc: {evidence: inferred, source: [probes, function], knots: zero, kind: whole, spacing_log2: -5, symmetry: odd, limits: [0, inf], beyond: [0, inf]}
