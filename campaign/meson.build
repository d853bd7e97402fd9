core_sources += files('plan.c', 'resume.c', 'seeds.c', 'afl_setup.c', 'status.c', 'supervisor.c', 'words.c')
