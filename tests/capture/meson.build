test_programs += {'capture': files('test_seeds.c', 'writer.c')}
