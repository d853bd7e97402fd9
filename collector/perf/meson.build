core_sources += files('backlog.c', 'capture.c', 'cs_etm.c', 'drain.c', 'events.c', 'filters.c',
  'intel_pt.c', 'perf.c', 'pmu.c', 'ring.c', 'selftest.c',
  'sinks.c', 'streams.c', 'task_counts.c', 'trial.c')
