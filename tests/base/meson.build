test_programs += {'base': files('containers.c', 'file.c', 'plain.c', 'text.c')}
