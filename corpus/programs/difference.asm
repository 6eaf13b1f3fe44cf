# y = a - b, for the M4. Never run on a chip.
# Registers that keep their reset value are left out: the widths, for one, are 256.
generation h16
input  a  slot=6 shape=1,8,4,256
input  b  slot=8 shape=1,8,4,256
output y  slot=7 shape=1,8,4,256

task
  header.control                                tsr=1
  record scatter
    common.input_height                         height=4
    common.input_channels                       channels=8
    common.output_height                        height=4
    common.output_channels                      channels=8
    common.tile                                 height=4
    common.config                               type=binary
    source_dma.source1_config                   enable=1
    source_dma.source2_config                   enable=1
    source_dma.source1_row_stride               bytes=512
    source_dma.source1_channel_stride           bytes=2048
    source_dma.source2_row_stride               bytes=512
    source_dma.source2_channel_stride           bytes=2048
    source_dma.source1_format                   mode=1 truncate=3 memory_format=fp16 interleave=1
    source_dma.source2_format                   mode=1 truncate=3 memory_format=fp16 interleave=1
    l2.source1_config                           mode=staged element_size=two_bytes interleave=1
    l2.source2_config                           mode=staged element_size=two_bytes interleave=1
    l2.source1_channel_stride                   bytes=512
    l2.source1_row_stride                       bytes=4096
    l2.source2_base                             address=0x4000
    l2.source2_channel_stride                   bytes=512
    l2.source2_row_stride                       bytes=4096
    l2.destination_config                       mode=staged element_size=two_bytes interleave=1
    l2.destination_base                         address=0x8000
    pe.config                                   operation=add second_source=negated
    destination_dma.destination_config          enable=1
    destination_dma.destination_row_stride      bytes=512
    destination_dma.destination_channel_stride  bytes=2048
    destination_dma.destination_format          mode=1 truncate=3 memory_format=fp16 interleave=1
  record dense slot=6
    source_dma.source1_base                     address=0
  record dense slot=8
    source_dma.source2_base                     address=0
  record dense slot=7
    destination_dma.destination_base            address=0
