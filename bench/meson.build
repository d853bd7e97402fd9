executable('capture-setup', 'capture_setup.c', dependencies: core, build_by_default: false)
if opencsd.found()
  executable('etm-decode', 'etm_decode.c', dependencies: core, build_by_default: false)
endif
executable('pt-decode', 'pt_decode.c', dependencies: [core, dependency('dl')],
  build_by_default: false)
if host_arch == 'x86_64'
  executable('pt-step', 'pt_step.c', '../tests/decoders/pt_writer.c', dependencies: core,
    build_by_default: false)
endif
executable('heap-pairs', 'heap_pairs.c', override_options: ['b_sanitize=none'],
  build_by_default: false)
executable('serve-time', 'serve_time.c', '../tests/run/afl_client.c', dependencies: core,
  build_by_default: false)
executable('label-time', 'label_time.c', dependencies: core, build_by_default: false)
