core_sources += files('code_cache.c', 'probes.c')
