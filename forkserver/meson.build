core_sources += files('attempt.c', 'command.c', 'executable.c', 'feedback.c', 'follow.c', 'heap.c',
  'history.c', 'inject.c', 'input.c', 'input_name.c', 'review.c',
  'keeper.c', 'launch.c', 'listener.c', 'loop.c', 'pages.c',
  'policy.c', 'program.c', 'requests.c', 'runner.c', 'service.c', 'tracee.c')
core_sources += files('handover.c', 'unpacked.c')
core_sources += files('afl/client.c', 'afl/cmplog.c', 'afl/handshake.c', 'afl/input.c',
  'afl/server.c', 'afl/status.c')
core_sources += files('namespaces.c', 'notices.c')
core_sources += files('target_options.c')
