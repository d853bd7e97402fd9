test_programs += {'forkserver': files('test_environment.c', 'test_history.c',
  'test_policy.c')}
