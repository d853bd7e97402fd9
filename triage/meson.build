core_sources += files('aborts.c', 'crash.c', 'crashfile.c', 'replay_pool.c', 'earlier.c',
  'examiner.c', 'finding.c', 'gdb.c',
  'minimize.c', 'native.c', 'output_tail.c', 'panics.c', 'proof.c',
  'regress.c', 'render_regress.c',
  'render_store.c', 'sanitizers.c', 'shrink.c', 'signature.c', 'spin.c', 'store.c', 'triage.c',
  'waiting.c')
core_sources += files('minimize_messages.c', 'real_peer.c', 'transcript.c')
