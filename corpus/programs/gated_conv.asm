# y = relu(w · (a + b) / 2) * gate, for the M1. Never run on a chip.
# w, a 1x1 convolution from 4 channels to 2, is [[1, 2, 3, 4], [-1, 0.5, -0.25, 2]].
generation h13
input  a     slot=4 shape=1,4,2,16
input  b     slot=5 shape=1,4,2,16
input  gate  slot=6 shape=1,2,2,16
output y     slot=7 shape=1,2,2,16
scratch      slot=3 size=0x4000

task  # the mean of a and b, into scratch
  header.slots                       source1=4 source1_enable=1 source2=5 source2_enable=1 destination=3 destination_enable=1
  common.input_size                  width=16 height=2
  common.input_depth                 depth=1
  common.formats                     source1=fp16 source2=fp16 destination=fp16
  common.input_channels              channels=4
  common.output_channels             channels=4
  common.output_size                 width=16 height=2
  common.output_depth                depth=1
  common.kernel                      width=1 height=1 stride_x=1 stride_y=1 upsample_x=1 upsample_y=1
  common.kernel_3d                   depth=1 stride_z=1 upsample_z=1
  common.groups                      count=1 unicast_inputs=1
  common.tile                        height=2
  common.patch                       width_log2=4 height_log2=1
  common.pe_operands
  common.config                      type=binary
  source_dma.source1_config          enable=1
  source_dma.source1_base            address=0
  source_dma.source1_row_stride      bytes=64
  source_dma.source1_channel_stride  bytes=128
  source_dma.source2_base            address=0
  source_dma.source2_row_stride      bytes=64
  source_dma.source2_channel_stride  bytes=128
  source_dma.source1_format          mode=1 truncate=3 memory_format=fp16 interleave=1
  source_dma.source2_format          truncate=3 memory_format=fp16
  l2.control
  l2.source1_config                  mode=staged element_size=two_bytes interleave=1 source2_dma=1
  l2.source1_base                    address=0
  l2.source1_channel_stride          bytes=32
  l2.source1_row_stride              bytes=128
  l2.source2_base                    address=0x100
  l2.source2_channel_stride          bytes=32
  l2.source2_row_stride              bytes=128
  l2.destination_config              mode=staged element_size=two_bytes interleave=1
  l2.destination_base                address=0x200
  pe.config                          operation=add second_source=plain
  pe.bias_scale                      scale=0.5
  pe.pre_scale                       pre_scale=1
  pe.final_scale                     final_scale=1
  destination_dma.destination_config enable=1
  destination_dma.destination_base   address=0
  destination_dma.destination_row_stride bytes=64
  destination_dma.destination_channel_stride bytes=128
  destination_dma.destination_format mode=1 truncate=3 memory_format=fp16 interleave=1

task  # the convolution, a core for each output channel
  header.slots                       source1=3 source1_enable=1 destination=3 destination_enable=1
  header.weight_slots                weights=1 weights_enable=1
  kernel_dma.config                  enable=1
  kernel_dma.weight_config[0..1]     enable=1
  kernel_dma.weight_config[2..15]
  kernel_dma.weight_offset[0]        bytes=0
  kernel_dma.weight_offset[1]        bytes=64
  kernel_dma.weight_size[0..1]       bytes=64
  common.input_size                  width=16 height=2
  common.input_depth                 depth=1
  common.formats                     source1=fp16 destination=fp16
  common.input_channels              channels=4
  common.output_channels             channels=2
  common.output_size                 width=16 height=2
  common.output_depth                depth=1
  common.kernel                      width=1 height=1 stride_x=1 stride_y=1 upsample_x=1 upsample_y=1
  common.kernel_3d                   depth=1 stride_z=1 upsample_z=1
  common.groups                      count=1 unicast_inputs=1
  common.tile                        height=2
  common.patch
  common.pe_operands
  common.config                      type=neural cores_log2=1
  source_dma.source1_config          enable=1 dependency_mode=1
  source_dma.source1_base            address=0
  source_dma.source1_row_stride      bytes=64
  source_dma.source1_channel_stride  bytes=128
  source_dma.source1_format          mode=1 truncate=3 memory_format=fp16 interleave=1
  l2.control
  l2.source1_config                  mode=staged element_size=two_bytes interleave=1
  l2.source1_base                    address=0
  l2.source1_channel_stride          bytes=32
  l2.source1_row_stride              bytes=128
  l2.destination_config              mode=staged element_size=two_bytes interleave=1
  l2.destination_base                address=0x200
  ne.weight_config                   format=fp16
  ne.config                          mode=convolve binary_point=-4 activation=relu argument_select=1
  ne.matrix_bias
  ne.accumulator_bias
  ne.post_scale                      value=1
  destination_dma.destination_config enable=1
  destination_dma.destination_base   address=0x200
  destination_dma.destination_row_stride bytes=64
  destination_dma.destination_channel_stride bytes=128
  destination_dma.destination_format mode=1 truncate=3 memory_format=fp16 interleave=1

task  # the gate
  header.slots                       source1=3 source1_enable=1 source2=6 source2_enable=1 destination=7 destination_enable=1
  common.input_size                  width=16 height=2
  common.input_depth                 depth=1
  common.formats                     source1=fp16 source2=fp16 destination=fp16
  common.input_channels              channels=2
  common.output_channels             channels=2
  common.output_size                 width=16 height=2
  common.output_depth                depth=1
  common.kernel                      width=1 height=1 stride_x=1 stride_y=1 upsample_x=1 upsample_y=1
  common.kernel_3d                   depth=1 stride_z=1 upsample_z=1
  common.groups                      count=1 unicast_inputs=1
  common.tile                        height=2
  common.patch                       width_log2=4 height_log2=1
  common.pe_operands
  common.config                      type=binary
  source_dma.source1_config          enable=1 dependency_mode=1
  source_dma.source1_base            address=0x200
  source_dma.source1_row_stride      bytes=64
  source_dma.source1_channel_stride  bytes=128
  source_dma.source2_base            address=0
  source_dma.source2_row_stride      bytes=64
  source_dma.source2_channel_stride  bytes=128
  source_dma.source1_format          mode=1 truncate=3 memory_format=fp16 interleave=1
  source_dma.source2_format          truncate=3 memory_format=fp16
  l2.control
  l2.source1_config                  mode=staged element_size=two_bytes interleave=1 source2_dma=1
  l2.source1_base                    address=0
  l2.source1_channel_stride          bytes=32
  l2.source1_row_stride              bytes=128
  l2.source2_base                    address=0x100
  l2.source2_channel_stride          bytes=32
  l2.source2_row_stride              bytes=128
  l2.destination_config              mode=staged element_size=two_bytes interleave=1
  l2.destination_base                address=0x200
  pe.config                          operation=multiply second_source=plain
  pe.bias_scale                      scale=1
  pe.pre_scale                       pre_scale=1
  pe.final_scale                     final_scale=1
  destination_dma.destination_config enable=1
  destination_dma.destination_base   address=0
  destination_dma.destination_row_stride bytes=64
  destination_dma.destination_channel_stride bytes=128
  destination_dma.destination_format mode=1 truncate=3 memory_format=fp16 interleave=1

constants slot=1
  bytes 003c 0040 0042 0044
  bytes 00 repeat=56
  bytes 00bc 0038 00b4 0040
  bytes 00 repeat=56
