# y = relu(x), for the M2. Never run on a chip.
# The channel counts are left out, and so are their reset value, 16.
generation h14
input  x  slot=4 shape=1,16,1,24
output y  slot=5 shape=1,16,1,24

task
  record scatter
    common.input_size                           width=24 height=1
    common.output_size                          width=24 height=1
    common.lanes                                lanes_log2=0
    common.groups                               count=1 unicast=1 unicast_inputs=1
    common.tile                                 height=1
    common.config                               type=neural cores_log2=4
    source_dma.source1_config                   enable=1
    source_dma.source1_channel_stride           bytes=64
    source_dma.source1_format                   mode=1 truncate=3 memory_format=fp16 interleave=1
    l2.source1_config                           mode=staged element_size=two_bytes interleave=1
    l2.source1_channel_stride                   bytes=48
    l2.destination_config                       mode=staged element_size=two_bytes interleave=1
    l2.destination_base                         address=0x400
    ne.config                                   mode=bypass unit_kernel=1 binary_point=-4 activation=relu
    ne.post_scale                               value=1
    destination_dma.destination_config          enable=1
    destination_dma.destination_channel_stride  bytes=64
    destination_dma.destination_format          mode=1 truncate=3 memory_format=fp16 interleave=1
  record dense slot=4
    source_dma.source1_base                     address=0
  record dense slot=5
    destination_dma.destination_base            address=0
