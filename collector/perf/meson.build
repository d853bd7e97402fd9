core_sources += files('backlog.c', 'capture.c', 'cs_etm.c', 'drain.c', 'events.c', 'filters.c',
  'intel_pt.c', 'pmu.c', 'ring.c', 'streams.c', 'trial.c')
