core_sources += files('frame.c', 'unwind.c')
