# The names that stand for each generation. Most A-series chips are left out: the sources disagree on them.
sources:
  subtypes: freedomtan/coreml_to_ane_hwx at ce54664e78, hwx_dump/README.md
  guide: sbryngelson/ane-guide, chapter 34
  asahi: AsahiLinux/docs, docs/hw/soc/soc-codenames.md
  linux_driver: joshuaswarren/omarchy-ane, README.md
  m6_study: 751K/Apple-Neural-Engine-Microarchitecture-Study-M6, notes/hwx_h18g.md and notes/ane_naming.md
  restore: the names of the files under Firmware/ane in restore images, as public reports list them

generations:
  h11:
    subtype: 1
    evidence: documented
    source: subtypes
  h12:
    subtype: 3
    evidence: documented
    source: subtypes
  h13:
    subtype: 4
    targets: [h13g]
    chips:
      t8103: [M1]
      t6000: [M1 Pro]
      t6001: [M1 Max]
      t6002: [M1 Ultra]
    families: [t600x]
    code_names: [styx, eos]
    evidence: documented
    source: [subtypes, guide, asahi, restore]
  h14:
    subtype: 5
    targets: [h14g, h14c]
    chips:
      t8112: [M2]
      t6020: [M2 Pro]
      t6021: [M2 Max]
      t6022: [M2 Ultra]
    families: [t602x]
    code_names: [bia, selene]
    evidence: documented
    source: [subtypes, guide, asahi, restore]
  h15:
    subtype: 6
    targets: [h15g, h15c]
    chips:
      t8122: [M3]
      t6030: [M3 Pro]
      t6031: [M3 Max]
      t6034: [M3 Max]
    families: [t603x]
    code_names: [themis, erebus]
    evidence: documented
    source: [subtypes, guide, asahi, restore]
  h16:
    subtype: 7
    targets: [h16g, h16s, h16c]
    chips:
      t8132: [M4]
      t6040: [M4 Pro]
      t6041: [M4 Max]
    families: [t604x]
    code_names: [leto, aether]
    evidence: documented
    source: [subtypes, guide, asahi, restore]
  h17:
    subtype: 9
    targets: [h17a, h17g, h17s, h17c, h17d]
    chips:
      t8142: [M5]
      t6050: [M5 Pro, M5 Max]
      t8140: [MacBook Neo]
    families: [t605x]
    code_names: [hyperion, theia]
    evidence: documented
    source: [subtypes, guide, asahi, restore, linux_driver]
  h18:
    subtype: 10
    chips:
      t8150: []
    code_names: [apollo]
    evidence: documented
    source: [subtypes, restore, linux_driver]
  h18g:
    subtype: 11
    chips:
      t8152: [M6]
    evidence: documented
    source: [m6_study, linux_driver]
  h19:
    doc: Its programs have H18G's subtype and are reported to have its layout, so an .hwx for it is read as h18g
    code_names: [perses]
    evidence: documented
    source: [restore, m6_study]
