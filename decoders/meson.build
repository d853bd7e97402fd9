core_sources += files('etm/frames.c')
