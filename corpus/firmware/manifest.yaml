synthetic: true
images:
- {file: toy1_ane_fw_O2.im4p, generation: toy1, source: firmware.c for chip 1 at -O2}
- {file: toy2_ane_fw_Os_stripped.im4p, generation: toy2, source: firmware.c for chip 2 at -Os}
- {file: toy1_kernelcache_O2.im4p, generation: toy1, source: kext.c for chip 1 at -O2}
- {file: toy3_ane_fw_rings.im4p, generation: toy3, source: rings.c at -Os}
