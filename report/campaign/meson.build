core_sources += files('plan.c', 'resume.c', 'seeds.c', 'status.c', 'supervisor.c', 'words.c')
