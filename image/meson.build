core_sources += files('elf.c', 'module.c', 'space.c')
