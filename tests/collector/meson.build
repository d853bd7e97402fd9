test_depends += shared_module('silent-unit', 'silent_unit.c', override_options: ['b_sanitize=none'])

test_programs += {
  'collector': files('test_backlog.c', 'test_events.c', 'test_filters.c', 'test_pmu.c',
    'test_keeping.c', 'test_source.c'),
  'silence': files('test_silence.c', 'silent_unit.c'),
}
