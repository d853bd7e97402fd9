test_programs += {'collector': files('test_backlog.c', 'test_events.c', 'test_filters.c',
  'test_pmu.c', 'test_source.c')}
