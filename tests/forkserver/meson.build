test_programs += {'forkserver': files('test_delivery.c', 'test_environment.c', 'test_history.c',
  'test_policy.c')}

test_depends += executable('fickle', 'fickle.c',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'debug=true'])
test_programs += {'contest': files('test_contest.c')}
