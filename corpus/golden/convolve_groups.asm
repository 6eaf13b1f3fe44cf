generation h13
input x slot=4 shape=1,4,3,4
output y slot=6 shape=1,4,3,3

task
  header.slots source1_enable=1 source1=4 destination_enable=1 destination=6
  header.weight_slots weights=1 weights_enable=1
  common.input_size width=4 height=3
  common.input_depth depth=1
  common.formats source1=fp16 destination=fp16
  common.input_channels channels=2
  common.output_channels channels=2
  common.output_size width=3 height=3
  common.output_depth depth=1
  common.kernel width=2 height=1 stride_x=1 stride_y=1 upsample_x=1 upsample_y=1
  common.kernel_3d depth=1
  common.groups count=2 unicast_inputs=1
  common.tile height=3
  common.patch
  common.pe_operands
  common.config type=neural cores_log2=4
  l2.control
  l2.source1_config element_size=two_bytes mode=staged interleave=1
  l2.source1_base
  l2.source1_channel_stride bytes=64
  l2.destination_config element_size=two_bytes mode=staged interleave=1
  l2.destination_base address=1048576
  l2.destination_channel_stride bytes=64
  ne.weight_config format=fp16
  ne.config mode=convolve bias=1 activation=none binary_point=-4 argument_select=1
  ne.accumulator_bias
  ne.post_scale value=1
  source_dma.source1_config enable=1
  source_dma.source1_base
  source_dma.source1_row_stride bytes=64
  source_dma.source1_channel_stride bytes=192
  source_dma.source1_group_stride bytes=384
  source_dma.source1_format truncate=3 mode=1 memory_format=fp16 interleave=1
  destination_dma.destination_config enable=1
  destination_dma.destination_base
  destination_dma.destination_row_stride bytes=64
  destination_dma.destination_channel_stride bytes=192
  destination_dma.destination_group_stride bytes=384
  destination_dma.destination_format truncate=3 mode=1 memory_format=fp16 interleave=1
  kernel_dma.config enable=1
  kernel_dma.weight_config[0] enable=1
  kernel_dma.weight_config[1] enable=1
  kernel_dma.weight_offset[0]
  kernel_dma.weight_offset[1] bytes=128
  kernel_dma.weight_size[0] bytes=128
  kernel_dma.weight_size[1] bytes=128

constants slot=1
  bytes 0ab3 7139 e13c a4bf ec3c 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 7b2c a43f 29bf 1fbb 85b7 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes cd30 29b0 ae2b 2938 e1ba 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0ab9 7b34 ecb5 ecbd 48bf 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
