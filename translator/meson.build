core_sources += files('counting.c', 'layout.c', 'links.c', 'translator.c', 'unit.c')
