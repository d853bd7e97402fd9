core_sources += files('code.c', 'spread.c', 'infer.c', 'profile.c', 'profile_file.c',
  'profile_merge.c', 'profiler.c', 'recorded.c', 'records.c', 'tally.c')
