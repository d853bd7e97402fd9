core_sources += files('changes.c', 'matching.c', 'module_diff.c', 'shapes.c', 'version_diff.c',
  'versions.c')
