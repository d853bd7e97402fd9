core_sources += files( 'propagation.c', 'infer.c', 'moved.c', 'profile.c', 'profile_file.c',
  'profile_merge.c', 'profiler.c', 'recorded.c', 'records.c', 'tally.c')
