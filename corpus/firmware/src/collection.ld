/* An output section is named entry.segment.section. Each __TEXT leaves room for its entry's header. */
SECTIONS {
    kernel.__TEXT.__cstring BASE + 0x4800 : { *kernel.o(.rodata*) }
    kext.__TEXT.__cstring BASE + 0x8800 : { *kext.o(.rodata.str*) }
    kext.__TEXT.__const : { *kext.o(.rodata*) }
    kernel.__DATA_CONST.__const : ALIGN(0x4000) { *kernel.o(.data.rel.ro* .init_array) }
    kext.__DATA_CONST.__const : ALIGN(0x4000) { *kext.o(.data.rel.ro* .init_array) *(.got) }
    kernel.__TEXT_EXEC.__text : ALIGN(0x4000) { *kernel.o(.text*) }
    kext.__TEXT_EXEC.__text : ALIGN(0x4000) { *kext.o(.text*) }
    kernel.__DATA.__data : ALIGN(0x4000) { *kernel.o(.data* .bss*) }
    kext.__DATA.__data : ALIGN(0x4000) { *kext.o(.data* .bss*) }
    .dynamic : { *(.dynamic) }
    .rela.dyn : { *(.rela.dyn) }
}
