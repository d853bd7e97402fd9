core_sources += files('attempts.c', 'frontier.c', 'reach.c', 'risk.c')
