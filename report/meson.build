core_sources += files('corpus.c', 'replay.c')
