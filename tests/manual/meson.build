# The guides use the software source, and one of them a server.
if is_variable('run_support')
  test_programs += {'manual': files('test_guides.c', '../network/isolated.c')}
endif
