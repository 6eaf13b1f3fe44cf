synthetic: true
images:
- {file: toy_classes_kernelcache.im4p, source: classes_kext.cpp at -O2}
