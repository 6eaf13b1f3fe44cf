generation: h16
extends: h16
sources:
  my_board: a made-up experiment
blocks:
  my_block:
    base: 0x7000
    registers:
      my_register:
        offset: 0x4
        fields:
          my_flag: {bits: 3, evidence: inferred, source: my_board}
