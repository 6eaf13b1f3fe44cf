"""MIL's operators, as nodes of the graph. The defaults are those of coremltools.

- Products: conv, conv_transpose in one or two dimensions, linear, matmul, einsum, scaled_dot_product_attention,
  lstm, rnn.
- Windows: max_pool, avg_pool, l2_pool, and each form of resize and upsample.
- Norms: batch_norm, layer_norm, instance_norm, l2_norm, softmax, and each `reduce_` but the product.
- Single values: arithmetic, comparisons, logic, select, cast, clip, every activation, and the functions but for acos,
  asin and atanh.
- Moves: reshape, reshape_like, flatten2d, squeeze, expand_dims, transpose, concat, stack, split, tile, pad, crop,
  reverse, sliding_windows, depth_to_space, space_to_depth, pixel_shuffle, pixel_unshuffle.
- Indices: slice_by_index, slice_by_size, slice_update, the gathers, scatter_nd that updates, scatter at one constant
  index, one_hot, band_part, cumsum, argsort, topk.
- Loops: while_loop, which the reader unrolls if its rounds do not depend on the inputs' values.
- Constants: shape, fill, fill_like, range_1d.
- Compression: every `constexpr_` operator, quantize and dequantize.
"""

from anefw_network.coreml.call import Translate
from anefw_network.coreml.operators import arithmetic, compression, indexing, layers, layout, recurrent, resize, windows

OPERATORS: dict[str, Translate] = {
    name: translate
    for module in (arithmetic, compression, indexing, layers, layout, recurrent, resize, windows)
    for name, translate in module.OPERATORS.items()
}
