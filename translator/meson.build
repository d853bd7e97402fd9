if has_codegen
  core_sources += files('counting.c', 'heap.c', 'layout.c', 'links.c', 'op_cache.c', 'translator.c', 'unit.c')
else
  core_sources += files('absent.c')
endif
