core_sources += files('attempt.c', 'executable.c', 'follow.c', 'heap.c', 'history.c', 'inject.c', 'input.c',
  'keeper.c', 'launch.c', 'loop.c', 'pages.c', 'policy.c', 'program.c', 'runner.c', 'service.c',
  'listener.c', 'tracee.c', 'variables.c')
core_sources += files('afl/client.c', 'afl/handshake.c', 'afl/server.c', 'afl/status.c')
core_sources += files('feedback.c', 'afl/cmplog.c')
