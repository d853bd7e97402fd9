own_tests = files('test_instructions.c', 'test_old_ways.c', 'test_starters.c')
