test_programs += {'forkserver': files('test_delivery.c', 'test_environment.c', 'test_history.c',
  'test_policy.c')}
