core_sources += files('comparisons.c', 'constants.c', 'dictionary.c',
  'ijon.c', 'keywords.c', 'pieces.c', 'plant.c', 'probes.c', 'routines.c', 'sites.c')
