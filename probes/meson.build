core_sources += files('clobbers.c', 'comparisons.c', 'constants.c', 'dictionary.c',
  'ijon.c', 'keywords.c', 'pieces.c', 'plant.c', 'probes.c', 'redirects.c',
  'routines.c', 'sites.c', 'steps.c')
