core_sources += files('analysis.c', 'binaries.c', 'blocks.c', 'cold.c', 'diff.c', 'filter.c',
  'functions.c', 'lines.c', 'markers.c', 'names.c', 'parts.c', 'references.c', 'role.c',
  'selection.c', 'sources.c', 'switches.c', 'symbol_list.c', 'unit.c')
