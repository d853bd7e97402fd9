core_sources += files('checkup.c', 'hardware.c')
