core_sources += files('analysis.c', 'binaries.c', 'blocks.c', 'diff.c', 'filter.c', 'functions.c', 'lines.c',
  'markers.c', 'selection.c', 'sources.c', 'unit.c')
core_sources += files('cold.c', 'names.c', 'parts.c', 'references.c', 'role.c', 'switches.c',
  'symbol_list.c')
