/* An output section is named segment.section, as it will be in the Mach-O file. */
SECTIONS {
    . = BASE;
    __TEXT.__text : { *(.text.start) *(.text*) }
    __TEXT.__const : { *(.rodata .rodata.cst* .rodata._Z* .rodata..L*) }
    __TEXT.__cstring : { *(.rodata.str*) }
    __TEXT.__chain_starts : ALIGN(4) { LONG(0) LONG(0) LONG(0) }
    __DATA.__const : ALIGN(0x1000) { *(.data.rel.ro*) *(.got) }
    __DATA.__data : { *(.data*) }
    __DATA._fwinfo : { *(.fwinfo) }
    __DATA._rtk_patchbay : { *(.patchbay) }
    __DATA.__bss : { *(.bss*) }
    .dynamic : { *(.dynamic) }
    .rela.dyn : { *(.rela.dyn) }
}
