core_sources += files('source.c')
subdir('perf')
