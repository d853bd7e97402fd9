core_sources += files('backlog.c', 'capture.c', 'census.c', 'cs_etm.c', 'drain.c', 'events.c', 'filters.c',
  'intel_pt.c', 'pmu.c', 'ring.c', 'selftest.c', 'streams.c', 'trial.c')
