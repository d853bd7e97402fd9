test_programs += {'base': files('containers.c', 'file.c', 'text.c')}
