core_sources += files('edges.c')
core_sources += files('etm/frames.c')
