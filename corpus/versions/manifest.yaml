synthetic: true
images:
- {file: toy_clock_1.ko, source: toy_clock.c as a Linux object at -O2 without its local symbols}
- {file: toy_clock_2.ko, source: the next release of the same}
