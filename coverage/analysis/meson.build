core_sources += files('analysis.c', 'binaries.c', 'blocks.c', 'diff.c', 'functions.c', 'lines.c',
  'sources.c', 'unit.c')
