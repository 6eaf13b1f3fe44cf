generation h13
input x slot=4 shape=1,2,2,3
input z slot=5 shape=1,2,2,3
output y slot=6 shape=1,2,2,3

task
  header.slots source1_enable=1 source1=4 destination_enable=1 destination=6 source2_enable=1 source2=5
  common.input_size width=3 height=2
  common.input_depth depth=1
  common.formats source1=fp16 destination=fp16 source2=fp16
  common.input_channels channels=2
  common.output_channels channels=2
  common.output_size width=3 height=2
  common.output_depth depth=1
  common.kernel width=1 height=1 stride_x=1 stride_y=1 upsample_x=1 upsample_y=1
  common.kernel_3d depth=1
  common.groups count=1
  common.tile height=2
  common.patch width_log2=4
  common.pe_operands
  common.config type=binary
  l2.control
  l2.source1_config element_size=two_bytes mode=staged interleave=1 source2_dma=1
  l2.source1_base
  l2.source1_channel_stride bytes=64
  l2.source2_base address=524288
  l2.source2_channel_stride bytes=64
  l2.destination_config element_size=two_bytes mode=staged interleave=1
  l2.destination_base address=1048576
  l2.destination_channel_stride bytes=64
  pe.config operation=square_of_sum second_source=plain
  pe.bias_scale scale=1
  pe.pre_scale pre_scale=1
  pe.final_scale final_scale=1
  source_dma.source1_config enable=1
  source_dma.source1_base
  source_dma.source1_row_stride bytes=64
  source_dma.source1_channel_stride bytes=128
  source_dma.source1_group_stride bytes=256
  source_dma.source2_base
  source_dma.source2_row_stride bytes=64
  source_dma.source2_channel_stride bytes=128
  source_dma.source2_group_stride bytes=256
  source_dma.source1_format truncate=3 mode=1 memory_format=fp16 interleave=1
  source_dma.source2_format truncate=3 memory_format=fp16
  destination_dma.destination_config enable=1
  destination_dma.destination_base
  destination_dma.destination_row_stride bytes=64
  destination_dma.destination_channel_stride bytes=128
  destination_dma.destination_group_stride bytes=256
  destination_dma.destination_format truncate=3 mode=1 memory_format=fp16 interleave=1
