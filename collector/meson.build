core_sources += files('channel.c', 'soft.c', 'soft_pt.c', 'source.c')
subdir('perf')
