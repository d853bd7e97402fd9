test_programs += {'translator': files('test_emitted.c', 'sample.S')}
