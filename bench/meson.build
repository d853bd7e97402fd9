executable('capture-setup', 'capture_setup.c', dependencies: core, build_by_default: false)
if opencsd.found()
  executable('etm-decode', 'etm_decode.c', dependencies: core, build_by_default: false)
endif
