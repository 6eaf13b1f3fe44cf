synthetic: true
images:
- {file: toy_engine.ko, source: toy_engine.c as a Linux object at -O2}
- {file: toy_engine_debug.elf, source: toy_engine.c as an executable at -O0 with pointer authentication}
- {file: toy_engine_stripped.so, source: toy_engine.c as a stripped library at -Os with pointer authentication}
