core_sources += files('plan.c', 'seeds.c', 'status.c', 'supervisor.c')
