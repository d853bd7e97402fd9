executable('capture-setup', 'capture_setup.c', dependencies: core, build_by_default: false)
