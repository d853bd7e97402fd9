core_sources += files('checkup.c', 'differences.c', 'hardware.c')
