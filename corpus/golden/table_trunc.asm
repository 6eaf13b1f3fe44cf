generation h13
input x slot=4 shape=1,1,1,4
output y slot=6 shape=1,1,1,4

task
  header.slots source1_enable=1 source1=4 destination_enable=1 destination=6
  header.weight_slots weights=1 weights_enable=1
  common.input_size width=4 height=1
  common.input_depth depth=1
  common.formats source1=fp16 destination=fp16
  common.input_channels channels=1
  common.output_channels channels=1
  common.output_size width=4 height=1
  common.output_depth depth=1
  common.kernel width=1 height=1 stride_x=1 stride_y=1 upsample_x=1 upsample_y=1
  common.kernel_3d depth=1
  common.groups count=1 unicast=1 unicast_inputs=1
  common.tile height=1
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
  ne.config mode=bypass unit_kernel=1 activation=table binary_point=-4 argument_select=1
  ne.accumulator_bias
  ne.post_scale value=1
  source_dma.source1_config enable=1
  source_dma.source1_base
  source_dma.source1_row_stride bytes=64
  source_dma.source1_channel_stride bytes=64
  source_dma.source1_group_stride bytes=64
  source_dma.source1_format truncate=3 mode=1 memory_format=fp16 interleave=1
  destination_dma.destination_config enable=1
  destination_dma.destination_base
  destination_dma.destination_row_stride bytes=64
  destination_dma.destination_channel_stride bytes=64
  destination_dma.destination_group_stride bytes=64
  destination_dma.destination_format truncate=3 mode=1 memory_format=fp16 interleave=1
  kernel_dma.config enable=1
  kernel_dma.weight_config[0] enable=1
  kernel_dma.weight_offset[0]
  kernel_dma.weight_size[0] bytes=128

constants slot=1
  bytes 00fc 007c 00fc 007c 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0500 6400 0000 0000 0000 0000 0000
  bytes 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000 0000
