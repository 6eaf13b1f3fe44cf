# U-Boot on an M1. Give its device tree with --file dtb=t8103-j274.dtb
ram:
- {at: 0x8_0000_0000, size: 0x4000_0000}
buffers:
  dtb: {at: 0x8_0800_0000, file: t8103-j274.dtb}
registers:
  x0: dtb
devices:
- {type: uart, at: 0x2_3520_0000}
stop:
  output: "=> "
