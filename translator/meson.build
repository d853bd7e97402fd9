core_sources += files('counting.c', 'heap.c', 'layout.c', 'links.c', 'translator.c', 'unit.c')
