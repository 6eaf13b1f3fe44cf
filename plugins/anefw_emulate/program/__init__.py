"""The program emulator: what tasks compute, in the hardware's arithmetic. See docs/emulator.md.

These rules were measured on chips:
- Dropped products, the accumulator's steps and its ties: the error norms in sbryngelson/ANEForge.
- Overflow, infinity and the lack of NaN: sbryngelson/ane-guide, chapter 3.
- The bias is the accumulator's first value, and NaN reads as 1.5 * 65536: on an M6, in
  751K/Apple-Neural-Engine-Microarchitecture-Study-M6. The published figures of older chips fit either rule.
- Between a table's knots, their difference is rounded, then the step from the one nearer 0, then the sum: sigmoid and
  tanh in joshuaswarren/mlx-omarchy, and GELU on an M2 Max.
- The prescale also multiplies a lone source: on an M2 Max.

These are observed, in that Apple's programs then compute their functions:
- The other kinds of table, which `isa.Table` lists, and the planar engine's pools, clamp and comparisons. The last are
  from freedomtan/coreml_to_ane_hwx.
- The accumulator's bias register serves all channels. The reciprocal kernels hold their epsilon there.
- From H16 on, several cores may share a channel group. On H16 each fetches its weights, and later only the first.
- Winograd's method leaves the weights as they lie. `isa.weights` has their order, and its sources.
- A product of two tensors takes one as weights. Upsampling gives each place four phases.

These are assumed:
- L2 is a ring. 8-bit products add exactly. Average pooling is as its name says. A comparison gives 1 or 0.
- The planar engine rounds once, its reciprocal and rsqrt included. Winograd's method rounds as the direct sum does, and
  all tables round alike.
- Zero has no sign. Overflow follows the order of the taps.
"""
