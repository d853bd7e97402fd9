core_sources += files('attempts.c', 'frontier.c', 'groups.c', 'reach.c', 'risk.c', 'settings.c', 'stubs.c',
  'verdicts.c')
